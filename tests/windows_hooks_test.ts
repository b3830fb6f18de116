/** How hosts on Windows start our hooks. `real/quoting_test.ts` has PowerShell's side of it. */

import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { inspectHost } from "../src/hosts/setup/hosts.entry.ts";
import { pluginFile, writePlugin } from "../src/hosts/setup/plugin.ts";
import { nativePath } from "../src/lib/paths.ts";
import { launcherScript, systemProgram } from "../src/lib/platform.ts";
import { batchArguments, quoteForAnyShell } from "../src/lib/shell.ts";
import { aboveShells } from "../src/lib/windows/process_table.ts";
import { EXECUTABLE, Machine } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { pendingIn, post } from "./support/sessions.ts";

const { test } = needs("Windows");
const CMD = systemProgram("cmd.exe");

/** Gives cmd.exe a line as it is, which no list of arguments could. */
async function throughCmd(machine, line, { stdin = "", env = {} } = {}) {
  const child = new Deno.Command(CMD, {
    args: [`/d /s /c "${line}"`],
    windowsRawArguments: true,
    cwd: machine.work,
    env: machine.environment(env),
    clearEnv: true,
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  await new Blob([stdin]).stream().pipeTo(child.stdin);
  return new TextDecoder().decode((await child.output()).stdout);
}

Deno.test("the program that started us is found above any shells", () => {
  const table = new Map([
    [1, { parent: 0, name: "codex.exe" }],
    [2, { parent: 1, name: "PWSH.EXE" }],
    [3, { parent: 2, name: "cmd.exe" }],
    [4, { parent: 5, name: "cmd.exe" }],
    [5, { parent: 4, name: "bash.exe" }],
  ]);
  deepStrictEqual([3, 1, 9, 4].map((pid) => aboveShells(pid, table)), [1, 1, 9, 4]);
});

for (const name of ["plain", "Ann O'Neil", "R&D", "a (x86) b,c;d", "Zoë 山"]) {
  test(`cmd.exe runs a launcher in the folder ${name}, and gives it that folder`, async () => {
    await using machine = new Machine();
    const folder = join(machine.root, name);
    machine.write(join(folder, "p.js"), "console.log(JSON.stringify(Deno.args))");
    const launcher = machine.write(join(folder, "p.cmd"), launcherScript(Deno.execPath(), "p.js"));
    const line = `${quoteForAnyShell(launcher)} --home ${quoteForAnyShell(folder)}`;
    const direct = await machine.run(batchArguments([launcher, "--home", folder]), {
      program: CMD,
    });
    const expected = `${JSON.stringify(["--home", folder])}\n`;
    deepStrictEqual([await throughCmd(machine, line), direct.stdout], [expected, expected]);
  });
}

test("each host's hook runs from a moved home, with no variable to name it", async () => {
  await using rig = connectedMachine();
  const { machine, papaya } = rig;
  papaya.agent.context.rendered = "You triage bugs.";
  const home = join(machine.userHome, "moved home");
  Deno.renameSync(machine.home, home);
  const setup = { env: { PAPAYA_AGENT_HOME: home }, cwd: machine.work, executable: EXECUTABLE };
  const hooks = (name) => JSON.parse(pluginFile(name, setup)).hooks;
  // Cursor puts a byte order mark first.
  const input = (event) => ({ stdin: `\ufeff${JSON.stringify({ hook_event_name: event })}` });

  const [{ command, args }] = hooks("hooks/hooks.json").SessionStart[0].hooks;
  match(command, /\.exe$/);
  const codex = hooks("codex/hooks.json").SessionStart[0].hooks[0].command;
  const cursor = hooks("cursor/hooks.json").sessionStart[0].command;
  const outputs = [
    (await machine.run(args, { program: command, ...input("SessionStart") })).stdout,
    await throughCmd(machine, codex, input("SessionStart")),
    await throughCmd(machine, cursor, input("sessionStart")),
  ];
  for (const output of outputs) match(output, /You triage bugs/);
});

const CALLERS = {
  claude: () => ({ env: { CLAUDE_PID: String(Deno.pid) } }),
  codex: () => ({}),
  cursor: ({ work }) => ({ workspace_roots: [`/${work[0].toLowerCase()}${work.slice(1)}`] }),
};

for (const [harness, callerOn] of Object.entries(CALLERS)) {
  test(`a hook of ${harness} finds its session through the shells between them`, async () => {
    await using rig = connectedMachine({ routing: false }, { harness });
    const { machine, papaya } = rig;
    const host = await McpHost.open(machine, ["--harness", harness], {
      cwd: machine.work.toUpperCase(),
    });
    papaya.events.mention({ subject: await post(host), text: "Ship it" });
    await pendingIn(host, 1);
    const { env, ...payload } = callerOn(machine);
    const line = `${quoteForAnyShell(EXECUTABLE)} inbox hook --harness ${harness} --event stop`;
    const stdin = JSON.stringify({ ...payload, status: "completed", loop_count: 0 });
    match(await throughCmd(machine, line, { env, stdin }), /Ship it/);
  });
}

test("doctor knows the plugin's folder however a host spells it", async () => {
  await using machine = new Machine();
  const setup = { env: machine.environment(), cwd: machine.work, executable: EXECUTABLE };
  const folder = nativePath(writePlugin(setup));
  for (const source of [folder, `\\\\?\\${folder}`, folder.toLowerCase()]) {
    machine.write(
      join(machine.userHome, ".codex/config.toml"),
      `[plugins."papaya@papaya-agent-client"]\nenabled = true\n` +
        `[marketplaces.papaya-agent-client]\nsource = '${source}'\n`,
    );
    const findings = await inspectHost("codex", setup, "");
    deepStrictEqual(findings.filter(({ fix }) => fix), []);
    strictEqual(findings.length, 2);
  }
});
