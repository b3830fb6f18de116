import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { withoutTable } from "../src/hosts/setup/toml_file.ts";
import { readText } from "../src/lib/files.ts";
import { startPapaya } from "../tools/local-papaya/mod.ts";
import { connectedMachine } from "./support/connected_machine.ts";

const ours = { command: "papaya-agent", args: ["mcp", "passthrough"] };

Deno.test("harness-conflicts says who each entry acts as, and leaks no token", async () => {
  await using setup = connectedMachine();
  await using stranger = startPapaya();
  const { papaya, machine, connection } = setup;
  const { token } = papaya.connect({ agent: papaya.directory.addAgent("Builder") });
  const http = (bearer) => ({
    url: `${papaya.url}/api/v1/mcp/?key=${token}`,
    headers: { Authorization: `Bearer ${bearer}` },
  });
  const write = (path, mcpServers) => machine.write(path, JSON.stringify({ mcpServers }));
  write(join(machine.userHome, ".claude.json"), {
    papaya: ours,
    old: http(token),
    other: { command: "other" },
    bridge: { command: "papaya-mcp", args: ["--api-key", "hunter2"] },
  });
  write(join(machine.work, ".mcp.json"), {
    away: { ...ours, env: { PAPAYA_API_URL: stranger.url } },
    variable: http("${SECRET}"),
  });

  const flags = ["harness-conflicts", "--working-directory", machine.work];
  const options = { env: { SECRET: connection.token } };
  const { stdout } = await machine.run([...flags, "--json"], options);
  deepStrictEqual(
    JSON.parse(stdout).conflicts.map((
      each,
    ) => [each.id, each.identity?.agent.handle, each.owned_by_this_connection]),
    [
      [`claude:project:away@${machine.work}`, undefined, false],
      [`claude:project:variable@${machine.work}`, undefined, false],
      ["claude:user:papaya", "scout", true],
      ["claude:user:old", "builder", false],
      ["claude:user:bridge", undefined, false],
    ],
  );
  doesNotMatch(stdout + (await machine.run(flags, options)).stdout, /pagc_\w|hunter2/);
  match((await machine.run(["doctor"])).stdout, /harness-conflicts --remove claude:user:old/);
  deepStrictEqual(stranger.requests, []);
});

Deno.test("harness-conflicts --remove takes out one entry, after a backup", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const old = '"old@1": {"command": "papaya-mcp"}';
  const before = `\ufeff{\r\n  // Mine\r\n  "mcpServers": {\r\n    ${old},\r\n    "papaya": ${
    JSON.stringify(ours)
  }\r\n  }\r\n}`;
  const file = machine.write(join(machine.work, ".cursor/mcp.json"), before);
  const toml = machine.write(
    join(machine.userHome, ".codex/config.toml"),
    '[mcp_servers.old]\ncommand = "papaya-mcp"\n',
  );
  const remove = async (id) => {
    const { code, stdout } = await machine.run(["harness-conflicts", "--json", "--remove", id]);
    const { removed, error } = JSON.parse(stdout);
    return removed ?? [code, error.code];
  };
  deepStrictEqual(await remove("cursor:project:old"), [2, "invalid_id"]);
  deepStrictEqual(await remove("cursor:user:old"), [1, "not_found"]);
  deepStrictEqual(await remove(`cursor:project:papaya@${machine.work}`), [
    1,
    "owned_by_this_connection",
  ]);
  const { backup } = await remove(`cursor:project:old@1@${machine.work}`);
  deepStrictEqual([backup, file].map((path) => Deno.readTextFileSync(path)), [
    before,
    before.replace(`\r\n    ${old},`, ""),
  ]);

  strictEqual((await remove("codex:user:old")).method, "edit");
  strictEqual(readText(toml), "");
  machine.write(toml, '[mcp_servers.old]\ncommand = "papaya-mcp"\n');
  machine.program("codex", `appendLine(env.HOME + "/asked", args.join(" "))`);
  deepStrictEqual(await remove("codex:user:old"), [1, "remove_failed"]);
  strictEqual(readText(join(machine.userHome, "asked")), "mcp remove old\n");
});

const tables = [
  [
    "its subtables",
    "a = 1\n[s.old]\nb = 1\n[s.new]\nc = 1\n[s.old.env]\nd = 1\n",
    "a = 1\n[s.new]\nc = 1\n",
  ],
  [
    "no comment on the next",
    '[s."old"] # x\r\nb = 1\r\n\r\n# Mine\r\n[s.older]\r\n',
    "# Mine\r\n[s.older]\r\n",
  ],
  ["nothing if it is inline", "[s]\nold = { b = 1 }\nnew = { c = 1 }\n", undefined],
  ["nothing out of a string", 'a = """\n[s.old]\nb\n[t]\n"""\n[s.old]\nb = 1\n', undefined],
];
for (const [behaviour, text, expected] of tables) {
  Deno.test(`withoutTable() removes ${behaviour}`, () => {
    strictEqual(withoutTable(text, ["s", "old"]), expected);
  });
}
