import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { connectedMachine } from "./support/connected_machine.ts";

const config = (machine, harness, flags = [], options = {}) =>
  machine.run(["mcp", "runner-config", "--harness", harness, ...flags], options);

Deno.test("runner-config keeps the user's servers for Claude Code only when asked", async () => {
  await using rig = connectedMachine();
  const { machine, papaya } = rig;
  const mcpServers = {
    docs: { command: "docs-server" },
    hosted: { type: "http", url: "https://mcp.trypapaya.ai/mcp" },
    bridged: { command: "npx", args: ["mcp-remote", `${papaya.url}/api/v1/mcp/`] },
    old: { command: "npx", args: ["-y", "papaya-agent@latest", "mcp"] },
    lookalike: { type: "http", url: "https://nottrypapaya.ai.invalid/mcp" },
  };
  machine.write(join(machine.userHome, ".claude.json"), `\uFEFF${JSON.stringify({ mcpServers })}`);
  const servers = async (...rest) =>
    JSON.parse((await config(machine, "claude-code", ...rest)).stdout).mcpServers;

  const alone = await servers();
  deepStrictEqual(Object.keys(alone), ["papaya"]);
  deepStrictEqual(alone.papaya.args.slice(0, 4), ["mcp", "passthrough", "--agent", "scout"]);
  strictEqual(alone.papaya.env.PAPAYA_AGENT_HOME, machine.home);
  strictEqual(alone.papaya.env.PAPAYA_API_URL, papaya.url);
  const kept = ["docs", "lookalike", "papaya"];
  deepStrictEqual(Object.keys(await servers(["--inherit-user-servers"])), kept);
  deepStrictEqual(
    Object.keys(await servers([], { env: { PAPAYA_RUNNER_INHERIT_MCP: "1" } })),
    kept,
  );
});

Deno.test("runner-config turns off Codex's other servers, and prints no token", async () => {
  await using rig = connectedMachine();
  const { machine } = rig;
  machine.checkout({ ".codex/config.toml": 'mcp_servers.repo.command = "x"', "a/b": "" });
  const path = join(machine.userHome, ".codex/config.toml");
  machine.write(
    path,
    '\uFEFF# Mine\r\nmcp_servers.docs.command = "d"\r\nmcp_servers.papaya.command = "papaya-agent"',
  );
  const env = { PAPAYA_AGENT_TOKEN: rig.connection.token };
  const disabled = async (...flags) => {
    const { stdout } = await config(machine, "codex", ["--working-directory", "a", ...flags], {
      env,
    });
    match(stdout, /\nmcp_servers\.papaya-job=\{command = .*\}\n$/);
    doesNotMatch(stdout, /pagc_/);
    return stdout.match(/\w+(?=\.enabled=false)/g);
  };
  deepStrictEqual(await disabled(), ["docs", "papaya", "repo"]);
  deepStrictEqual(await disabled("--inherit-user-servers"), ["papaya", "repo"]);

  for (
    const [text, message] of [["[x", /does not parse/], ["[mcp_servers.papaya-job]", /Rename/]]
  ) {
    machine.write(path, text);
    const { code, stdout, stderr } = await config(machine, "codex");
    match(stderr, message);
    deepStrictEqual([code, stdout], [1, ""]);
  }
});

for (const name of ["PAPAYA_AGENT_ID", "PAPAYA_WORKSPACE_ID", "PAPAYA_AGENT_TOKEN"]) {
  Deno.test(`runner-config declines a job whose ${name} is another's`, async () => {
    await using rig = connectedMachine();
    const PAPAYA_DECLINE_FILE = join(rig.machine.root, "decline");
    const env = { [name]: "other", PAPAYA_DECLINE_FILE };
    const { code, stdout } = await config(rig.machine, "codex", [], { env });
    deepStrictEqual([code, stdout], [75, ""]);
    match(readText(PAPAYA_DECLINE_FILE), /not for @scout/);
  });
}
