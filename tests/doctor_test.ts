import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText, remove } from "../src/lib/files.ts";
import { launcherName } from "../src/lib/platform.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { EXECUTABLE, Machine, NOWHERE } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { has, needs } from "./support/needs.ts";
import { configOf } from "./support/signing_in.ts";

/** Connected for Claude Code, with stand-ins for the programs that `doctor` looks for. */
function healthy(settings?) {
  const connected = connectedMachine(settings);
  const { machine } = connected;
  for (const program of ["claude", "bwrap", "socat"]) machine.program(program, "");
  machine.addToPath(EXECUTABLE);
  const register = (...flags) => {
    const papaya = { command: EXECUTABLE, args: ["mcp", "passthrough", ...flags] };
    machine.write(
      join(machine.userHome, ".claude.json"),
      JSON.stringify({ mcpServers: { papaya } }),
    );
  };
  register();
  return { ...connected, register };
}

async function problems(machine, command = ["doctor"]) {
  const { code, stdout } = await machine.run([...command, "--json"]);
  const { ok, checks } = JSON.parse(stdout);
  strictEqual(code, ok ? 0 : 1);
  const found = checks.filter(({ status }) => status !== "ok");
  strictEqual(ok, found.every(({ status }) => status === "warn"));
  // Every machine without a sandbox is warned of that, as the first test shows.
  const faults = found.filter(({ check }) => check !== "sandbox" || has("a sandbox"));
  return faults.map(({ status, check, message, fix }) => `${status} ${check}: ${message} ${fix}`);
}

Deno.test("doctor passes a sound machine, and only reads from Papaya", async () => {
  await using rig = healthy();
  const { code, stdout } = await rig.machine.run(["doctor"]);
  deepStrictEqual(
    stdout.match(/^(ok|warn|FAIL) +\w+/gm).map((line) => line.replace(/^ok +| (?= )/g, "")),
    [
      ...["reachability", "clock", "token", "mcp"],
      ...has("file modes") ? ["files"] : [],
      ...["path", "claude", "harness"],
      has("a sandbox") ? "sandbox" : "warn sandbox",
    ],
  );
  strictEqual(code, 0);
  const routes = rig.papaya.requests.map(({ route }) => route);
  deepStrictEqual(routes.filter((route) => !route.endsWith(" /mcp/")), ["GET /whoami"]);
  deepStrictEqual([rig.papaya.mcp.calls, rig.papaya.mcp.sessions.size], [[], 0]);
});

Deno.test("doctor takes the Python client's runner script for the bundled runner", async () => {
  await using rig = healthy();
  const entry = { command: ["/uninstalled/scripts/papaya-claude-runner.sh", "scout", "{prompt}"] };
  writeConnectedHome(rig.machine.home, rig.papaya, rig.connection, { entry });
  deepStrictEqual(await problems(rig.machine), []);
});

const faults = [
  [
    "a revoked token",
    ({ papaya, connection }) => papaya.directory.revoke(connection),
    /^fail token: .*rejects.*connect/,
  ],
  [
    "a server that is down",
    ({ papaya }) => papaya.faults.add({ route: "/whoami", status: 503 }),
    /^fail reachability: .*503/,
  ],
  [
    "another server's address",
    ({ machine }) => machine.env.PAPAYA_API_URL = NOWHERE,
    /^fail config: .*not sent to/,
  ],
  [
    "a malformed proxy",
    ({ machine }) => machine.env.HTTPS_PROXY = "http://",
    /^fail proxy: HTTPS_PROXY/,
  ],
  [
    "a damaged config",
    ({ machine }) => machine.write(join(machine.home, "config.json"), "{"),
    /^fail config: .*damaged/,
  ],
  [
    "a readable token",
    ({ machine }) => Deno.chmodSync(join(machine.home, "config.json"), 0o644),
    /^fail files: .*chmod go-rwx '.*config.json'/,
    "file modes",
  ],
  [
    "an older client on PATH",
    ({ machine }) => machine.program("papaya-agent", ""),
    /^warn path: Another/,
  ],
  [
    "an entry for another agent",
    ({ register }) => register("--agent", "old"),
    /^fail claude: .*acts as @old/,
  ],
  [
    "a missing plugin",
    ({ machine }) => remove(join(machine.userHome, ".claude.json")),
    /^warn claude: .*connect/,
  ],
  [
    "a host's damaged file",
    ({ machine }) => machine.write(join(machine.userHome, ".claude.json"), "{,"),
    /^fail claude: .*does not parse/,
  ],
  [
    "a missing harness",
    ({ machine }) => remove(join(machine.bin, launcherName("claude"))),
    /^fail harness: .*npm install/,
  ],
  [
    "a stored command that is gone",
    ({ machine, papaya, connection }) =>
      writeConnectedHome(machine.home, papaya, connection, { entry: { command: ["./gone.sh"] } }),
    /^fail harness: .*gone\.sh/,
  ],
  [
    "a host that is on PATH and does not run",
    ({ machine }) => machine.program("claude", `warn("native binary not installed"); exit(1)`),
    /^fail harness: Claude Code is on PATH, but does not run: native binary not installed/,
  ],
  [
    "a sandbox that fails",
    ({ machine }) => machine.program("bwrap", "exit(1)"),
    /^fail sandbox: .*--no-sandbox/,
    "Linux",
  ],
];

for (const [fault, cause, expected, ...features] of faults) {
  needs(...features).test(`doctor finds ${fault}, with its fix`, async () => {
    await using rig = healthy();
    cause(rig);
    const found = await problems(rig.machine);
    strictEqual(found.length, 1, found.join("\n"));
    match(found[0], expected);
  });
}

Deno.test("doctor finds a clock that is wrong", async () => {
  await using machine = new Machine({ PAPAYA_API_URL: undefined });
  await using rig = healthy();
  const headers = { date: new Date(Date.now() + 3_630_000).toUTCString() };
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => Response.json({ kind: "agent" }, { headers }),
  );
  writeConnectedHome(machine.home, { url: `http://127.0.0.1:${server.addr.port}` }, rig.connection);
  match((await problems(machine))[0], /^fail clock: The clock is 1h 0m behind/);
});

Deno.test("doctor names a proxy without its password, and shows no token", async () => {
  await using rig = healthy();
  const env = { HTTPS_PROXY: "http://me:hush@127.0.0.1:9" };
  const { stdout } = await rig.machine.run(["doctor"], { env });
  match(stdout, /proxy 127\.0\.0\.1:9/);
  doesNotMatch(stdout, /hush|pagc_/);
});

Deno.test("doctor tells a new machine to connect", async () => {
  await using machine = new Machine();
  const { code, stdout } = await machine.run(["doctor"]);
  match(stdout, /FAIL +token +This machine is not connected.*\n +→ Run papaya-agent connect/);
  strictEqual(code, 1);
  strictEqual(readText(join(machine.home, "config.json")), undefined);
});

Deno.test("hooks doctor shows the last 20 lines of the log, offline, and fails without hooks", async () => {
  await using rig = healthy();
  const { machine } = rig;
  const log = Array.from({ length: 25 }, (_, at) => `entry ${at + 1}\x1b[2J`);
  machine.write(join(machine.home, "hook.log"), log.join("\r\n"));
  const { code, stdout } = await machine.run(["hooks", "doctor"]);
  deepStrictEqual([code, stdout.match(/entry \d+/g).length, stdout.includes("\x1b")], [
    0,
    20,
    false,
  ]);
  match(stdout, /hook\.log:\n {2}entry 6/);

  remove(join(machine.userHome, ".claude.json"));
  match(
    (await problems(machine, ["hooks", "doctor"])).join(),
    /^fail claude: .*neither the plugin/,
  );
  deepStrictEqual(rig.papaya.requests, []);
});

const refusals = [
  ["an agent of no host, with no Claude Code", { harness_connections: undefined }, {}],
  ["a stored folder that has gone", { command: [Deno.execPath()], working_directory: "/gone" }, {}],
  ["a temporary folder that cannot be written", { command: [Deno.execPath()] }, {
    TMPDIR: "/gone",
  }],
  ["a bad variable", { command: [Deno.execPath()] }, { PAPAYA_POLL_INTERVAL: "soon" }],
];
for (const [fault, entry, env] of refusals) {
  Deno.test(`doctor fails as listen does for ${fault}`, async () => {
    await using setup = connectedMachine({}, { entry, config: { connect_by_harness: {} } });
    const { machine } = setup;
    const config = configOf(machine);
    machine.write(
      join(machine.home, "config.json"),
      JSON.stringify({ ...config, connect: undefined }),
    );
    Deno.removeSync(join(machine.home, "connect-token"));
    const flags = entry.command || has("a sandbox") ? [] : ["--no-sandbox"];
    const listened = await machine.run(["listen", "--once", ...flags], { env });
    const { checks } = JSON.parse((await machine.run(["doctor", "--json"], { env })).stdout);
    const failed = checks.filter(({ status }) => status === "fail").map(({ message }) => message);
    deepStrictEqual(failed, [listened.stderr.split("\n")[0]]);
  });
}

Deno.test("doctor only warns that listen would refuse the folder it was started in", async () => {
  await using setup = connectedMachine({}, { entry: { command: [Deno.execPath()] } });
  const { code, stdout } = await setup.machine.run(["doctor"], { cwd: setup.machine.userHome });
  match(stdout, /@scout runs .*deno[^]*warn +directory +listen would not start here/);
  strictEqual(code, 0);
});
