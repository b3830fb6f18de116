import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { filesIn, newMachine } from "./support/signing_in.ts";

const LOGIN = ["login", "--token-stdin", "--json"];
const CONNECT = ["connect", "--access-token-stdin", "--json"];

Deno.test("login --token-stdin verifies a connection token and stores it for Claude Code", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  const { id, token, name } = papaya.connect();
  const { code, stdout } = await machine.run(LOGIN, { stdin: `\ufeff\r\n  ${token} \r\nmore` });

  strictEqual(code, 0);
  deepStrictEqual(JSON.parse(stdout), {
    ok: true,
    agent: { id: papaya.agent.id, handle: "scout", name: "Scout", ref: "scout" },
    workspace: papaya.workspace,
    connection: { id, name },
    api_url: papaya.url,
    home: machine.home,
    working_directory: null,
  });
  deepStrictEqual(papaya.requests.map(({ route }) => route), ["GET /whoami"]);
  match((await machine.run(["context"])).stdout, /You are Scout/);
  match((await machine.run(["login", "--token", token])).stderr, /prefer --token-stdin/);
});

Deno.test("connect --access-token-stdin mints a connection and keeps no trace of the token", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  const { access_token } = papaya.signIns.openSession();
  const { code, stdout, stderr } = await machine.run([
    ...CONNECT,
    "--working-directory",
    machine.work,
  ], {
    stdin: access_token,
  });

  strictEqual(code, 0);
  strictEqual(JSON.parse(stdout).working_directory, machine.work);
  const entry = setup.config().agents[papaya.agent.id];
  ok(setup.works(entry.client_token));
  deepStrictEqual(entry.allowed_working_directories, [machine.work]);
  doesNotMatch(stdout + stderr + JSON.stringify(filesIn(machine.userHome)), /eyJ/);
  deepStrictEqual(papaya.directory.connections[0].declarations, []);
});

Deno.test("each way for a token connect to fail has its code, and stores nothing", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  papaya.directory.addAgent("Builder");
  papaya.directory.addWorkspace("Side");
  const [agent, person] = [papaya.connect().token, papaya.signIns.openSession().access_token];
  const cases = [
    [LOGIN, "\n", 1, "missing_token"],
    [LOGIN, "pagc_unknown", 1, "token_rejected"],
    [LOGIN, person, 1, "not_a_connection_token"],
    [[...LOGIN, "--workspace", "side"], agent, 1, "workspace_mismatch"],
    [[...LOGIN, "--agent", "scout"], agent, 2, "invalid_arguments"],
    [["login", "--json"], "", 2, "invalid_arguments"],
    [CONNECT, "", 1, "missing_access_token"],
    [CONNECT, "expired", 1, "access_token_rejected"],
    [CONNECT, "two wörds", 1, "access_token_rejected"],
    [CONNECT, person, 1, "workspace_ambiguous"],
    [[...CONNECT, "--workspace=none"], person, 1, "workspace_not_found"],
    [[...CONNECT, "--workspace=acme"], person, 1, "agent_ambiguous"],
    [[...CONNECT, "--workspace=side"], person, 1, "agent_not_found"],
    [[...CONNECT, "--working-directory=work"], person, 2, "working_directory_not_absolute"],
    [[...CONNECT, "--working-directory=/"], person, 2, "working_directory_refused"],
    [[...CONNECT, "--device"], person, 2, "invalid_arguments"],
    [["connect", "--json"], "", 2, "invalid_arguments"],
    [LOGIN, agent, 2, "invalid_endpoint", { PAPAYA_API_URL: "ftp://127.0.0.1" }],
    [LOGIN, "x".repeat(1e6), 1, "failed"],
  ];
  for (const [args, stdin, status, expected, env] of cases) {
    const { code, stdout } = await machine.run(args, { stdin, env });
    deepStrictEqual([code, JSON.parse(stdout).error.code], [status, expected]);
  }
  deepStrictEqual(Object.values(filesIn(machine.home)).filter(Boolean), []);

  papaya.faults.add({ route: "/whoami", status: 500 });
  const unverified = await machine.run([...CONNECT, "--workspace=acme", "--agent=scout"], {
    stdin: person,
  });
  deepStrictEqual([unverified.code, JSON.parse(unverified.stdout).error.code], [
    2,
    "verification_failed",
  ]);
});
