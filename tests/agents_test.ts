import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { McpHost } from "./support/mcp_host.ts";
import { filesIn, newMachine } from "./support/signing_in.ts";

function twoAgents() {
  const setup = newMachine();
  const builder = setup.papaya.directory.addAgent("Builder");
  return {
    ...setup,
    scout: () => setup.config().agents[setup.papaya.agent.id],
    builder: () => setup.config().agents[builder.id],
    refs: async () =>
      (await setup.machine.run(["mcp", "list-agents"])).stdout.match(/^\w+/gm) ?? [],
  };
}

const DEFAULTS = "\n".repeat(5);

Deno.test("login stores each picked agent's answers, also from a file saved on Windows", async () => {
  await using setup = twoAgents();
  const { papaya: { user }, machine } = setup;
  const answers = [user.email, user.password, "1, 2", "Laptop", "./run.sh 'a b' {prompt}"]
    .concat("~/work", "", "90", "", "", "", "", "");
  const { code } = await machine.run(["login"], { stdin: `\ufeff${answers.join("\r\n")}\r\n` });

  strictEqual(code, 0);
  const { display_name, command, working_directory, allowed_working_directories, timeout_seconds } =
    setup.scout();
  deepStrictEqual(
    [display_name, command, working_directory, allowed_working_directories, timeout_seconds],
    ["Laptop", ["./run.sh", "a b", "{prompt}"], machine.work, [machine.work], 90],
  );
  deepStrictEqual([setup.builder().command, setup.builder().working_directory], [undefined, "."]);
  ok(setup.works(setup.scout().client_token) && setup.works(setup.builder().client_token));
});

Deno.test("login makes no connection until every question is answered", async () => {
  await using setup = twoAgents();
  const cut = await setup.withPassword(["login"], `all\n${DEFAULTS}name\n`);
  strictEqual(cut.code, 1);
  match(cut.stderr, /The input ended before "Command for Builder"/);
  match((await setup.withPassword(["login"], "3\n")).stderr, /"3" is not one of the choices/);
  strictEqual(setup.papaya.directory.connections.length, 0);
});

Deno.test("login refuses a wrong password", async () => {
  await using setup = twoAgents();
  const { code, stderr } = await setup.machine.run(["login", "--email", "a@example.com"], {
    stdin: "wrong\n",
  });
  strictEqual(code, 1);
  match(stderr, /Invalid email or password.\nCheck the email and password.\n$/);
});

Deno.test("an agent that was not picked is neither dropped nor rotated", async () => {
  await using setup = twoAgents();
  await setup.connect("--agent", "scout");
  const before = setup.scout();
  await setup.withPassword(["login"], `\n${DEFAULTS}`);
  deepStrictEqual(await setup.refs(), ["builder", "scout"]);
  match((await setup.machine.run(["agents", "add"], { stdin: "\n" })).stdout, /none was changed/);
  match(
    (await setup.machine.run(["agents", "remove"], { stdin: "\n" })).stdout,
    /none was removed/,
  );
  deepStrictEqual(setup.scout(), before);
  ok(setup.works(before.client_token));
});

for (const revoked of [false, true]) {
  Deno.test(`agents add renews every copy of a ${revoked ? "revoked" : "live"} connection`, async () => {
    await using setup = twoAgents();
    const { papaya, machine } = setup;
    await setup.connect("--agent", "scout", "--harness", "codex");
    await setup.connect("--agent", "scout");
    if (revoked) papaya.directory.revoke(papaya.directory.connections[1]);
    const old = setup.scout().client_token;
    strictEqual((await machine.run(["agents", "add", "--agent", "scout", "--timeout=5"])).code, 0);

    const { client_token, connection_id, harness_connections: { claude, codex } } = setup.scout();
    ok(!setup.works(old) && setup.works(client_token) && setup.works(codex.client_token));
    strictEqual(claude.client_token, client_token);
    strictEqual(readText(join(machine.home, "connect-token")), `${client_token}\n`);
    strictEqual(setup.config().connect.connection_id, connection_id);
  });
}

Deno.test("agents edit changes only what it is given, and connect keeps it", async () => {
  await using setup = twoAgents();
  const { machine } = setup;
  await setup.connect("--agent", "scout");
  const edit = (...flags) => machine.run(["agents", "edit", "--agent", "@Scout", ...flags]);
  await edit("--command", "./a.sh", "--working-directory", machine.bin);
  await edit("--working-directory", machine.work, "--timeout", "30");
  await setup.connect("--agent", "scout");
  const settings = () =>
    ["command", "allowed_working_directories", "timeout_seconds"].map((key) => setup.scout()[key]);
  deepStrictEqual(settings(), [["./a.sh"], [machine.work], 30]);

  await machine.run(["agents", "edit"], { stdin: "1\npapaya-claude-runner\n\n\n\n" });
  deepStrictEqual(settings(), [undefined, [machine.work], 30]);
});

Deno.test("bad input to agents gets one clear message and changes nothing", async () => {
  await using setup = twoAgents();
  const { machine } = setup;
  await setup.withPassword(["login", "--agent", "scout", "--agent", "builder"]);
  const before = setup.config();
  const edit = ["edit", "--agent", "scout"];
  const cases = [
    [["edit", "--agent", "nobody", "--timeout", "1"], 1, /No agent "nobody"/],
    [["remove", "--agent", "scout", "--agent", "nobody"], 1, /No agent "nobody"/],
    [["add", "--agent", "scout", "--agent", "nobody"], 1, /No agent matches "nobody"/],
    [["add", "--agent", "scout", "--command", "'open"], 2, /cannot be split/],
    [[...edit, "--timeout", "soon"], 2, /--timeout cannot be "soon"/],
    [[...edit, "--working-directory", "missing"], 2, /does not exist/],
    [[...edit, "--working-directory", "~"], 2, /your home or a system folder/],
    [[...edit, "--working-directory=~/work", "--allow-directory", machine.bin], 2, /not inside/],
  ];
  for (const [args, status, message] of cases) {
    const { code, stderr } = await machine.run(["agents", ...args]);
    strictEqual(code, status, stderr);
    match(stderr, message);
    strictEqual(stderr.trim().split("\n").length, 2);
  }
  strictEqual((await machine.run(["agents", "edit"], { stdin: "1,2\n" })).code, 1);
  deepStrictEqual(setup.config(), before);
});

Deno.test("agents remove takes the agent's every token, and leaves other harnesses working", async () => {
  await using setup = twoAgents();
  const { machine } = setup;
  await setup.connect("--agent", "builder", "--harness", "codex");
  await setup.connect("--agent", "scout");
  await machine.run(["context"]);
  await (await McpHost.open(machine)).close();
  strictEqual((await machine.run(["agents", "remove", "--agent", "scout"])).code, 0);

  deepStrictEqual(await setup.refs(), ["builder"]);
  doesNotMatch(JSON.stringify(filesIn(machine.home)), /"scout|You are Scout/i);
  strictEqual(readText(join(machine.home, "connect-token")), `${setup.builder().client_token}\n`);
  await machine.run(["agents", "remove"], { stdin: "all\n" });
  strictEqual(readText(join(machine.home, "connect-token")), undefined);
});

Deno.test("--agent never takes a name for another with different signs", async () => {
  await using setup = newMachine();
  const { papaya: { directory }, machine } = setup;
  directory.addAgent("C# reviewer");
  strictEqual((await setup.connect("--agent", "C++ reviewer")).code, 1);
  await setup.connect("--agent", "C# reviewer");
  const remove = () => machine.run(["agents", "remove", "--agent", "C++ reviewer"]);
  strictEqual((await remove()).code, 1);

  const { id } = directory.addAgent("C++ reviewer", { handle: "c-reviewer-2" });
  await setup.connect("--agent", "C++ reviewer");
  strictEqual(setup.config().connect.agent_id, id);
  strictEqual((await remove()).stdout, "Removed C++ reviewer.\n");
});
