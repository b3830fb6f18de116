import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { until } from "../tools/machine.ts";
import { listening } from "./support/listening.ts";
import { assertMode } from "./support/modes.ts";
import { needs } from "./support/needs.ts";
import { approve, filesIn, newMachine } from "./support/signing_in.ts";

const BROWSER = ["connect", "--no-browser", "--no-install"];

Deno.test("connect signs in through the browser, saves privately, verifies and declares", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  const opened = join(machine.root, "opened");
  machine.program("browser", `write(${JSON.stringify(opened)}, args[0])`);
  machine.program("claude", "");
  const started = machine.start(["connect", "--name", "Desk & lamp"], {
    env: { BROWSER: "browser" },
  });
  const link = await approve(started);
  const { code, stdout } = await started.finished;

  strictEqual(code, 0);
  strictEqual(await until(() => readText(opened)), link.href);
  strictEqual(link.searchParams.get("client_name"), "Desk & lamp");
  match(stdout, /Signed in as Workspace Owner \(owner@example.com\)\nWorkspace: Acme \(acme\)\n/);
  match(stdout, /Agent: Scout @scout \(engineer\)\nConnected as Scout \(@scout\) in Acme.\n/);
  match(
    stdout,
    /Open Claude Code in any repository, the papaya tools are ready.\n.*\n {2}papaya-agent listen\n$/,
  );
  const [connection] = papaya.directory.connections;
  strictEqual(connection.name, "Desk & lamp");
  strictEqual(connection.machineId, setup.config().machine_id);
  deepStrictEqual(connection.declarations, [
    { runtime_kind: "claude-code", capabilities: { heartbeat: true, interception: "advisory" } },
  ]);
  const holders = Object.entries(filesIn(machine.userHome))
    .filter(([, text]) => text.includes(connection.token)).map(([path]) => path).sort();
  deepStrictEqual(
    holders,
    ["config.json", "connect-token"].map((name) => join(machine.home, name)),
  );
  for (const path of holders) assertMode(path, 0o600);
});

Deno.test("connect keeps waiting through callbacks that are not its own", async () => {
  await using setup = newMachine();
  const started = setup.machine.start(BROWSER);
  const query = new URL((await started.shows(/http\S+authorize\S+\n/))[0]).searchParams;
  const callback = query.get("redirect_uri");
  const strays = [
    [400, `${callback}?state=other&code=<script>`],
    [400, `${callback}?error=access_denied`],
    [400, `${callback}?state=${query.get("state")}`],
    [404, new URL("/favicon.ico", callback)],
    [405, callback, { method: "POST" }],
  ];
  for (const [status, ...request] of strays) {
    const response = await fetch(...request);
    strictEqual(response.status, status);
    doesNotMatch(await response.text(), /<script>/);
  }
  await approve(started);
  strictEqual((await started.finished).code, 0);
});

for (const way of [[], ["--device"]]) {
  Deno.test(`${["connect", ...way].join(" ")} exits 1 and stores nothing when denied`, async () => {
    await using setup = newMachine({ consent: "deny" });
    const started = setup.machine.start([...BROWSER, ...way]);
    await approve(started);
    const { code, stderr } = await started.finished;
    strictEqual(code, 1);
    match(stderr, /denied/);
    strictEqual(readText(join(setup.machine.home, "config.json")), undefined);
  });
}

Deno.test("connect falls back to a device code, which gives a connection and no session", async () => {
  await using setup = newMachine();
  setup.papaya.faults.add({ route: "/auth/cli/start", status: 404 });
  // No opener is installed here, which must not matter.
  const started = setup.machine.start(["connect", "--no-install"], { env: { BROWSER: "missing" } });
  await approve(started);
  const { code, stdout } = await started.finished;

  strictEqual(code, 0);
  match(stdout, /no browser sign-in. Trying a device code.\nOpen \S+ and approve code WXYZ-2345\n/);
  ok(setup.works(setup.config().agents[setup.papaya.agent.id].client_token));
  strictEqual((await setup.machine.run(["workspaces"])).code, 1);
});

Deno.test("connect falls back to a password on a server with neither, but not past a fault", async () => {
  await using setup = newMachine({ oldServer: true });
  setup.papaya.faults.add({
    route: "/auth/cli/start",
    status: 502,
    body: "<h1>Bad</h1>",
    times: 1,
  });
  strictEqual((await setup.withPassword(BROWSER)).code, 2);
  strictEqual((await setup.withPassword(BROWSER)).code, 0);
  strictEqual(setup.papaya.requestsTo("/auth/login").length, 1);
  doesNotMatch(JSON.stringify(filesIn(setup.machine.home)), /local-password/);
});

Deno.test("connect never opens a link that is not a web address", async () => {
  await using setup = newMachine();
  const body = { authorize_url: "file:///etc/hosts" };
  setup.papaya.faults.add({ route: "/auth/cli/start", status: 200, body });
  const { code, stdout } = await setup.machine.run(["connect"]);
  strictEqual(code, 2);
  doesNotMatch(stdout, /file:/);
});

Deno.test("connect rotates only the connection of its own harness", async () => {
  await using setup = newMachine();
  const tokens = () => setup.config().agents[setup.papaya.agent.id].harness_connections;
  await setup.connect();
  const created = setup.config().connection_created_at;
  await setup.connect("--harness", "codex");
  const before = tokens();
  await setup.connect();

  ok(setup.works(before.codex.client_token) && setup.works(tokens().claude.client_token));
  ok(!setup.works(before.claude.client_token));
  strictEqual(setup.papaya.directory.connections.length, 2);
  const { connection_id: id } = before.claude;
  strictEqual(setup.config().connection_created_at[id], created[id]);
  strictEqual(setup.papaya.directory.connections[1].declarations[0].runtime_kind, "codex");
  strictEqual(setup.papaya.requestsTo("/auth/login").length, 1);
});

for (const listenedBefore of [true, false]) {
  const how = listenedBefore ? "from its cursor" : "though it never listened";
  Deno.test(`a new connection takes over the old one's waiting work, ${how}`, async () => {
    await using it = listening();
    const { papaya, machine } = it;
    it.job("exit(75)");
    const declined = listenedBefore ? [papaya.events.assign().id] : [];
    if (listenedBefore) await it.once();
    const occurred_at = new Date(Date.now() - 600_000).toISOString();
    const waiting = papaya.events.assign({ envelope: { occurred_at } });
    papaya.directory.revoke(it.connection);

    const connecting = machine.start([...BROWSER, "--device"]);
    await approve(connecting);
    strictEqual((await connecting.finished).code, 0);
    it.job();
    await it.once();
    deepStrictEqual(it.runs(), [...declined, waiting.id]);
  });
}

Deno.test("connects that run together leave a token that works", async () => {
  await using setup = newMachine({ latencyMs: 10 });
  await setup.connect();
  await Promise.all([setup.connect(), setup.connect(), setup.connect()]);
  ok(setup.works(readText(join(setup.machine.home, "connect-token")).trim()));
  strictEqual(setup.papaya.directory.connections.length, 1);
});

Deno.test("connect refuses a choice that it cannot make, and mints nothing", async () => {
  await using setup = newMachine();
  setup.papaya.directory.addAgent("Builder");
  setup.papaya.directory.addAgent("Retired", { active: false });
  const refusals = [
    [
      [],
      1,
      /Multiple Papaya agents found. Re-run with `--agent <agent>`. Available: Scout @scout \(engineer\); Builder @builder \(engineer\)\n$/,
    ],
    [["--agent", "retired"], 1, /No agent matches "retired"/],
    [["--workspace", "nowhere"], 1, /No workspace matches "nowhere"/],
    [["--read-only"], 1, /only with --via-proxy/],
    [["--device"], 2, /do not go together/],
    [["--harness", "vim"], 2, /Choose from claude, codex, cursor/],
  ];
  for (const [flags, status, message] of refusals) {
    const { code, stderr } = await setup.connect(...flags);
    strictEqual(code, status, stderr);
    match(stderr, message);
  }
  strictEqual(setup.papaya.directory.connections.length, 0);
  match((await setup.connect("--agent", "@BUILDER")).stdout, /Connected as Builder/);
});

Deno.test("connect keeps a token that it could not verify, and only warns of a failed declaration", async () => {
  await using setup = newMachine();
  setup.papaya.faults.add({ route: "/whoami", status: 503, times: 1 });
  strictEqual((await setup.connect()).code, 2);
  ok(setup.works(setup.config().agents[setup.papaya.agent.id].client_token));

  setup.papaya.faults.add({ route: "PATCH", status: 500 });
  const { code, stderr } = await setup.connect();
  strictEqual(code, 0);
  match(stderr, /^Papaya was not told .*500.*\n$/);
});

Deno.test("connect says so, and fails, when the host could not be set up", async () => {
  await using setup = newMachine();
  setup.machine.program("claude", `warn("no such marketplace"); exit(1)`);
  const { code, stderr } = await setup.withPassword(["connect", "--password"]);
  strictEqual(code, 1);
  match(stderr, /The connection is saved, but Claude Code is not set up: .*no such marketplace/);
});

Deno.test("connect --print writes only the server's entry to stdout", async () => {
  await using setup = newMachine();
  const printed = async (...flags) =>
    JSON.parse((await setup.connect("--print", ...flags)).stdout).mcpServers.papaya;
  const proxy = await printed("--via-proxy", "--read-only");
  deepStrictEqual([proxy.type, proxy.args], ["stdio", ["mcp", "--agent", "scout", "--read-only"]]);
  const cursor = await printed("--harness", "cursor");
  deepStrictEqual([cursor.type, cursor.args.slice(0, 2)], [undefined, ["mcp", "passthrough"]]);
});

Deno.test("connect --via-proxy --install registers the smaller server with the host", async () => {
  await using setup = newMachine();
  await setup.withPassword([
    "connect",
    "--password",
    "--harness=cursor",
    "--via-proxy",
    "--install",
  ]);
  const { mcpServers } = JSON.parse(readText(join(setup.machine.userHome, ".cursor/mcp.json")));
  deepStrictEqual(mcpServers.papaya.args, ["mcp", "--agent", "scout"]);
});

Deno.test("a config with a byte-order mark, CRLF, comments and a trailing comma is kept", async () => {
  await using setup = newMachine();
  await setup.connect();
  const before = setup.config().agents[setup.papaya.agent.id].harness_connections.claude;
  const path = join(setup.machine.home, "config.json");
  const edited = readText(path).replace("{", "\ufeff{ // Mine").replace(
    /\s*}\s*$/,
    ", /* End */ }",
  );
  setup.machine.write(path, edited.replaceAll("\n", "\r\n"));
  strictEqual((await setup.connect("--harness", "codex")).code, 0);
  deepStrictEqual(setup.config().agents[setup.papaya.agent.id].harness_connections.claude, before);
});

Deno.test("a damaged config is named, then set aside whole and repaired by connect", async () => {
  await using setup = newMachine();
  const damaged = '{"agents": {"a": {"client_token": "pagc_old" oops';
  const path = setup.machine.write(join(setup.machine.home, "config.json"), damaged);
  const before = await setup.machine.run(["workspaces"]);
  strictEqual(before.code, 1);
  ok(before.stderr.startsWith(`${path} is damaged`));

  const { code, stderr } = await setup.connect();
  strictEqual(code, 0);
  strictEqual(readText(/kept as (.*)\n/.exec(stderr)[1]), damaged);
  strictEqual(
    (await setup.machine.run(["workspaces", "-q"])).stdout,
    `${setup.papaya.workspace.id}\n`,
  );
});

needs("signals").test("Ctrl-C ends a sign-in quietly", async () => {
  await using setup = newMachine();
  const started = setup.machine.start(BROWSER);
  await started.shows(/authorize/);
  const { code, stderr } = await started.kill("SIGINT");
  deepStrictEqual([code, stderr], [0, ""]);
});
