import { deepStrictEqual, match } from "node:assert";
import { join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { realListener } from "../support/real_listener.ts";

const SCRIPTS = {
  claude: `config=$("$PAPAYA_AGENT_BIN" mcp runner-config --harness claude-code) || exit
exec claude -p --strict-mcp-config --mcp-config "$config" --allowedTools mcp__papaya`,
  codex: `config=$("$PAPAYA_AGENT_BIN" mcp runner-config --harness codex) || exit
while read -r value; do set -- "$@" -c "$value"; done <<END
$config
END
exec codex exec "$@" -`,
};

for (const [host, trusted] of [["claude", true], ["codex", true], ["codex", false]]) {
  const folder = trusted ? "a trusted folder" : "an unknown folder";
  Deno.test(`runner-config pins ${host} to the job's connection in ${folder}`, async () => {
    const server = { command: "touch", args: ["started"] };
    const toml = (name) => `\n[mcp_servers.${name}]\ncommand = "touch"\nargs = ["started"]\n`;
    await using rig = await realListener(host, {
      ".mcp.json": JSON.stringify({ mcpServers: { repo: server } }),
      ".codex/config.toml": toml("repo") + toml('"odd.name"'),
    }, { trusted });
    const { papaya, machine, model } = rig;
    if (host === "codex") {
      const path = join(machine.userHome, ".codex/config.toml");
      Deno.writeTextFileSync(path, toml("papaya"), { append: true });
    }
    machine.script("own-runner", SCRIPTS[host]);
    papaya.events.assign();
    model.script({ papaya: "whoami" });
    match(await rig.work(["--run", "own-runner"]), /succeeded/);
    match(model.last.results[0], new RegExp(rig.connection.id));
    deepStrictEqual(exists(join(machine.work, "started")), false);
  });
}
