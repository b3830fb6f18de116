import { deepStrictEqual, match, ok } from "node:assert";
import { join } from "pathe";
import { connectedMachine } from "./support/connected_machine.ts";
import { has, needs } from "./support/needs.ts";

const CONFINEMENT = has("a sandbox") ? [] : ["--no-sandbox"];
const CODEX = ["--harness", "codex"];

const cases = [
  ["Claude Code is missing", { programs: [] }, /"claude" is not on PATH.\n.*npm install.*--run/],
  ["Codex is missing", { programs: [], flags: CODEX }, /"codex" is not on PATH/],
  [
    "Claude Code is too old",
    { prints: "2.1.99 (Claude Code)" },
    /need Claude Code [\d.]+ or later/,
  ],
  [
    "Codex is too old",
    { prints: "codex-cli 0.99.0", flags: CODEX },
    /need Codex [\d.]+ or later, and this is 0\.99\.0\.\n.*npm install/,
  ],
  ["Codex's config does not parse", { flags: CODEX, toml: "[x" }, /config\.toml does not parse/],
  [
    "the permission mode is unknown",
    { env: { PAPAYA_CLAUDE_PERMISSION_MODE: "yolo" } },
    /cannot be "yolo".\nChoose from acceptEdits/,
  ],
  ["a host is given as an address", { flags: ["--allow-host", "https://github.com"] }, /no scheme/],
  ["a folder to write in is missing", { flags: ["--allow-write", "gone"] }, /not a folder/],
  ["a folder to read is missing", { flags: ["--allow-read", "gone"] }, /not a folder/],
  ["the host is this machine", { flags: ["--allow-host", "localhost"] }, /--allow-port 5432/],
  ["the host is a port of this one", { flags: ["--allow-host", "127.0.0.1:80"] }, /--allow-port/],
  ["a port is not one", { flags: ["--allow-port", "5432-5440"] }, /one port/],
  ["a variable comes with its value", { flags: ["--allow-env", "KEY=hush"] }, /"KEY=…"/],
  ["a variable is not set", { flags: ["--allow-env", "KEY"] }, /KEY, which is not set/],
  ["a job would get the token", { flags: ["--allow-env", "PAPAYA_AGENT_TOKEN"] }, /never reaches/],
  [
    "an MCP server is unknown",
    { flags: [...CODEX, "--allow-mcp", "note"], toml: '[mcp_servers.notes]\ncommand = "x"' },
    /"note", which is not among.*\nChoose from notes/,
  ],
];

async function refusal({ programs = ["claude", "codex"], flags = [], env, toml = "", prints }) {
  await using rig = connectedMachine();
  const { papaya, machine } = rig;
  for (const program of programs) machine.program(program, `print("${prints ?? ""}")`);
  machine.write(join(machine.userHome, ".codex/config.toml"), toml);
  papaya.events.assign();
  const { code, stderr } = await machine.run(["listen", "--once", ...CONFINEMENT, ...flags], {
    env: { PATH: machine.bin, ...env },
  });
  ok(code > 0, stderr);
  deepStrictEqual(papaya.requestsTo("/subjects/reserve"), []);
  return stderr;
}

for (const [situation, setting, expected] of cases) {
  const opensSandbox = /^--allow-(host|port|read|write)$/.test(setting.flags?.[0]);
  needs(...opensSandbox ? ["a sandbox"] : []).test(
    `listen takes no work when ${situation}`,
    async () => {
      match(await refusal(setting), expected);
    },
  );
}

Deno.test("listen says so when jobs would work in the folder itself", async () => {
  await using rig = connectedMachine();
  rig.machine.program("claude", "");
  const { stderr } = await rig.machine.run(["listen", "--once", "--no-sandbox"]);
  match(stderr, /jobs get no worktree, and change the files in that folder itself/);
});

needs("Linux").test("listen says how to get Claude Code's sandbox, or to do without", async () => {
  match(await refusal({}), /needs bwrap and socat.*\nInstall the bubblewrap.*--no-sandbox/);
});
