import { deepStrictEqual, match, notStrictEqual, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { parse } from "jsonc-parser";
import { join, normalize } from "pathe";
import { inspectHost, removeFromHosts } from "../src/hosts/setup/hosts.entry.ts";
import { PLUGIN_FILES } from "../src/hosts/setup/plugin.ts";
import { VERSION } from "../src/lib/self.ts";
import { startPapaya } from "../tools/local-papaya/mod.ts";
import { Machine } from "../tools/machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { assertMode } from "./support/modes.ts";
import { needs } from "./support/needs.ts";

function settingUp() {
  const stack = new AsyncDisposableStack();
  const papaya = stack.use(startPapaya());
  const machine = stack.use(new Machine({ PAPAYA_API_URL: papaya.url }));
  const connect = (...flags) =>
    machine.run(["connect", "--password", ...flags], {
      stdin: `${papaya.user.email}\n${papaya.user.password}\n`,
    });
  const cursorFile = (name) => join(machine.userHome, ".cursor", name);
  return {
    papaya,
    machine,
    connect,
    cursorFile,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

const read = (path) => Deno.readTextFileSync(path);
const parsed = (path) => parse(read(path).replace("\ufeff", ""));
const CURSOR = ["--harness", "cursor", "--install"];

Deno.test("the executable embeds every file of the plugin, whose manifests carry its version", () => {
  const cwd = join(import.meta.dirname, "../plugin");
  const files = globSync(["**/*", ".*", ".*/*"], { cwd }).map(normalize).filter((name) =>
    Deno.statSync(join(cwd, name)).isFile
  );
  deepStrictEqual(Object.keys(PLUGIN_FILES).sort(), files.sort());
  for (const name of files.filter((name) => name.endsWith("/plugin.json"))) {
    strictEqual(JSON.parse(PLUGIN_FILES[name]).version, VERSION);
  }
});

needs("sh").test(
  "the written plugin runs with no PATH and no variables, from a moved home with awkward characters",
  async () => {
    await using setup = settingUp();
    const { machine, papaya, connect } = setup;
    const home = machine.env.PAPAYA_AGENT_HOME = join(machine.userHome, "it's $my {home}");
    papaya.agent.context.rendered = "You triage bugs.";
    await connect("--no-install");
    const env = { PATH: "/usr/bin:/bin", PAPAYA_AGENT_HOME: undefined, PAPAYA_API_URL: undefined };
    const sh = (command, event, more = {}) =>
      machine.run(["-c", command], {
        program: "/bin/sh",
        env: { ...env, ...more },
        stdin: JSON.stringify({ hook_event_name: event, session_id: "s" }),
      });
    const hooks = (name) => parsed(join(home, "plugin", name)).hooks;
    const claude = hooks("hooks/hooks.json").SessionStart[0].hooks[0].command;
    for (
      const [command, event] of [
        [claude, "SessionStart"],
        [hooks("codex/hooks.json").SessionStart[0].hooks[0].command, "SessionStart"],
        [hooks("cursor/hooks.json").sessionStart[0].command, "sessionStart"],
      ]
    ) match((await sh(command, event)).stdout, /You triage bugs/, command);

    const PAPAYA_AGENT_BIN = machine.script("other agent", 'echo "other $1 $2"');
    strictEqual(
      (await sh(claude, "SessionStart", { PAPAYA_AGENT_BIN })).stdout,
      "other hooks run\n",
    );

    const server = parsed(join(home, "plugin/codex/mcp.json")).mcpServers.papaya;
    const host = await McpHost.open(machine, server.args.slice(2), {
      program: server.command,
      env: { ...env, ...server.env },
    });
    ok((await host.toolNames()).includes("whoami"));
  },
);

Deno.test("Cursor's files gain our entries in its documented format, and keep all else", async () => {
  await using setup = settingUp();
  const { machine, connect, cursorFile } = setup;
  const servers =
    '\ufeff{\r\n\t// mine\r\n\t"mcpServers": {\r\n\t\t"db": { "command": "db" } // local\r\n\t}\r\n}\r\n';
  machine.write(cursorFile("mcp.json"), servers, 0o644);
  const theirs = { command: "./audit.sh" };
  const python = { command: "papaya-agent inbox hook --harness cursor --event stop" };
  machine.write(cursorFile("hooks.json"), JSON.stringify({ hooks: { stop: [theirs, python] } }));
  strictEqual((await connect(...CURSOR)).code, 0);

  const once = [read(cursorFile("mcp.json")), read(cursorFile("hooks.json"))];
  match(once[0], /^\ufeff\{\r\n\t\/\/ mine\r\n.*\/\/ local\r\n/s);
  ok(!/[^\r]\n|pagc_/.test(once[0]));
  assertMode(cursorFile("mcp.json"), 0o644);
  const { db, papaya } = parsed(cursorFile("mcp.json")).mcpServers;
  deepStrictEqual([db.command, Object.keys(papaya)], ["db", ["type", "command", "args", "env"]]);
  const { version, hooks } = parsed(cursorFile("hooks.json"));
  deepStrictEqual([version, hooks.stop.length, hooks.stop[0]], [1, 2, theirs]);
  deepStrictEqual(Object.keys(hooks).sort(), [
    "beforeSubmitPrompt",
    "postToolUse",
    "sessionEnd",
    "sessionStart",
    "stop",
  ]);
  deepStrictEqual(Object.keys(hooks.stop[1]), ["command", "timeout", "loop_limit"]);

  await connect(...CURSOR);
  deepStrictEqual([read(cursorFile("mcp.json")), read(cursorFile("hooks.json"))], once);

  const where = { env: machine.environment(), cwd: machine.work, executable: papaya.command };
  const problems = async (ref) =>
    (await inspectHost("cursor", where, ref)).filter(({ fix }) => fix).map(({ message }) => message)
      .join();
  strictEqual(await problems("scout"), "");
  const stale = { command: papaya.command, args: ["mcp", "--agent", "old"] };
  machine.write(
    join(machine.work, ".cursor/mcp.json"),
    JSON.stringify({ mcpServers: { papaya: stale } }),
  );
  match(await problems("scout"), /acts as @old, not as the connected @scout/);
  machine.program("papaya-agent", "");
  machine.write(
    join(machine.work, ".cursor/mcp.json"),
    '{"mcpServers":{"papaya":{"command":"papaya-agent"}}}',
  );
  match(await problems("scout"), /desktop launcher/);

  await removeFromHosts(where);
  deepStrictEqual(Object.keys(parsed(cursorFile("mcp.json")).mcpServers), ["db"]);
  match(read(cursorFile("mcp.json")), /\/\/ mine.*\/\/ local/s);
  strictEqual(
    JSON.stringify(parsed(cursorFile("hooks.json")).hooks),
    JSON.stringify({ stop: [theirs] }),
  );
});

const damaged = [
  ["mcp.json", '{"mcpServers": {"db": }}'],
  ["mcp.json", '{"mcpServers": []}'],
  ["mcp.json", "[]"],
  ["mcp.json", '{"mcpServers": {}, "mcpServers": {}}'],
  ["hooks.json", '{"hooks": {"stop": "./audit.sh"}}'],
];

for (const [name, text] of damaged) {
  Deno.test(`Cursor's ${name} is left alone when it holds ${text}`, async () => {
    await using setup = settingUp();
    const { machine, connect, cursorFile } = setup;
    machine.write(cursorFile(name), text);
    const { code, stdout, stderr } = await connect(...CURSOR);
    notStrictEqual(code, 0);
    match(stdout + stderr, new RegExp(`${name} does not parse`));
    match(stdout + stderr, /"papaya": \{/);
    deepStrictEqual([globSync("*", { cwd: cursorFile("") }), read(cursorFile(name))], [
      [name],
      text,
    ]);
  });
}

Deno.test("a host whose own command fails makes connect fail with its words", async () => {
  await using setup = settingUp();
  setup.machine.program("claude", `warn("policy forbids it"); exit(1)`);
  const { code, stdout, stderr } = await setup.connect();
  notStrictEqual(code, 0);
  match(stdout + stderr, /claude plugin marketplace failed: policy forbids it/);
});
