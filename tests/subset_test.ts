import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { writeConnectedHome } from "../tools/connected.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { sdkClient } from "./support/sdk_client.ts";
import { configOf, newMachine } from "./support/signing_in.ts";

const PINNED = ["mcp", "--agent", "scout"];
const READS = ["papaya_whoami", "papaya_list_channels", "papaya_read_channel_messages"];
const post = (content, more = {}) => ({ channel_id: "general", content, ...more });
const textOf = (result) => result.content[0].text;

function addServices(papaya) {
  papaya.content.serviceTools.push(
    { provider: "github", name: "list_issues", run: (args) => [args] },
    { provider: "github", name: "create_issue", run: () => "created" },
    { provider: "trello", name: "list_cards", connected: false, run: () => [] },
  );
}

Deno.test("mcp --agent posts and reads threads, saying who acted", async () => {
  await using setup = connectedMachine();
  const { papaya, machine } = setup;
  await using server = await sdkClient(machine, PINNED);
  const first = (await server.call("papaya_post_message", post("one"))).structuredContent;
  deepStrictEqual(first.acting_as, {
    agent_ref: "scout",
    agent_id: papaya.agent.id,
    agent_name: "Scout",
    workspace_id: papaya.workspace.id,
  });
  const second = (await server.call("papaya_post_message", post("two"))).structuredContent;
  await server.call("papaya_post_message", post("reply", { parent_id: first.message.id }));

  const read = async (more) =>
    (await server.call("papaya_read_channel_messages", { channel_id: "general", ...more }))
      .structuredContent.messages.map(({ content }) => content);
  deepStrictEqual(await read({ before: null }), ["one", "two"]);
  deepStrictEqual(await read({ limit: 1 }), ["two"]);
  deepStrictEqual(await read({ before: second.message.id }), ["one"]);
  deepStrictEqual(await read({ parent_id: first.message.id }), ["reply"]);
});

Deno.test("mcp --agent serves connected services, whatever shape their results have", async () => {
  await using setup = connectedMachine();
  addServices(setup.papaya);
  await using server = await sdkClient(setup.machine, PINNED);
  deepStrictEqual(await server.toolNames(), [
    ...["github__list_issues", "github__create_issue"],
    ...[...READS, "papaya_post_message"],
  ]);
  deepStrictEqual(JSON.parse(textOf(await server.call("github__list_issues", { a: 1 }))), [{
    a: 1,
  }]);
  strictEqual(textOf(await server.call("github__create_issue")), "created");

  const body = '{"result": {"id": 12345678901234567890}}';
  setup.papaya.faults.add({ route: "/call", status: 200, body });
  match(textOf(await server.call("github__list_issues")), /"id": 12345678901234567890/);
});

Deno.test("mcp --agent keeps its own tools when the services cannot be listed", async () => {
  await using setup = connectedMachine();
  setup.papaya.faults.add({ route: "/mcp/tools", status: 500 });
  await using server = await sdkClient(setup.machine, PINNED);
  deepStrictEqual(await server.toolNames(), [...READS, "papaya_post_message"]);
});

Deno.test("under --read-only a tool that writes is neither listed nor callable", async () => {
  await using setup = connectedMachine();
  addServices(setup.papaya);
  await using server = await sdkClient(setup.machine, [...PINNED, "--read-only"]);
  deepStrictEqual(await server.toolNames(), ["github__list_issues", ...READS]);
  ok((await server.call("papaya_post_message", post("hi"))).isError);
  ok((await server.call("github__create_issue")).isError);
  deepStrictEqual(setup.papaya.requestsTo("POST"), []);
});

Deno.test("the agent's rules hold for its own tools and for connected services", async () => {
  await using setup = connectedMachine();
  const { papaya, machine } = setup;
  addServices(papaya);
  const signed = { require_substring: { tool: "post_message", substring: "-- Scout" } };
  papaya.agent.context.rules = [
    { id: "sign", text: "Sign posts.", enforce: signed },
    { id: "hands-off", text: "Open nothing.", enforce: { deny_tool: "github__create_*" } },
    { id: "private", text: "No lists.", enforce: { deny_tool: "papaya_list_*" } },
  ];
  await using server = await sdkClient(machine, PINNED);
  match(textOf(await server.call("papaya_post_message", post("hi"))), /agent rule \[sign\]/);
  match(textOf(await server.call("github__create_issue")), /agent rule \[hands-off\]/);
  match(textOf(await server.call("papaya_list_channels")), /agent rule \[private\]/);
  deepStrictEqual(papaya.requestsTo("POST"), []);
  await server.call("papaya_post_message", post("hi -- Scout"));
  strictEqual(papaya.content.messages.length, 1);
});

Deno.test("bad arguments are a tool error, and an id cannot leave its place in a path", async () => {
  await using setup = connectedMachine();
  await using server = await sdkClient(setup.machine, PINNED);
  const read = (input) => server.call("papaya_read_channel_messages", input);
  match(textOf(await read({})), /channel_id: expected string/);
  match(textOf(await read({ channel_id: "general", parent: "1" })), /takes channel_id, limit/);
  for (const channel_id of ["..", "../../whoami?", "a/b#c"]) {
    match(textOf(await read({ channel_id })), /404: Channel not found/);
  }
});

Deno.test("a running server follows a new token, and a logout", async () => {
  await using setup = connectedMachine();
  const { papaya, machine, connection } = setup;
  await using server = await sdkClient(machine, PINNED);
  await server.toolNames();
  papaya.directory.rotate(connection);
  writeConnectedHome(machine.home, papaya, connection);
  strictEqual((await server.call("papaya_whoami")).structuredContent.identity.agent_name, "Scout");
  await machine.run(["logout"]);
  match(textOf(await server.call("papaya_whoami")), /Run papaya-agent connect/);
});

Deno.test("mcp --multi-agent acts as the agent that each call names, under its rules", async () => {
  await using setup = connectedMachine();
  const { papaya, machine } = setup;
  const workspace = papaya.directory.addWorkspace("Side");
  const agent = papaya.directory.addAgent("Builder", { workspace });
  writeConnectedHome(machine.home, papaya, papaya.connect({ agent }));
  papaya.agent.context.rules = [{ id: "quiet", text: "", enforce: { deny_tool: "post_*" } }];
  await using server = await sdkClient(machine, ["mcp", "--multi-agent"]);

  const { agents } = (await server.call("papaya_list_agents")).structuredContent;
  deepStrictEqual(agents.map(({ agent_ref }) => agent_ref), ["builder", "scout"]);
  const as = (agent_ref) => server.call("papaya_post_message", post("hi", { agent_ref }));
  strictEqual((await as("builder")).structuredContent.acting_as.workspace_id, workspace.id);
  match(textOf(await as("scout")), /agent rule \[quiet\]/);
  match(textOf(await as("nobody")), /No agent "nobody".*Choose from scout, builder/);
  ok((await as(undefined)).isError);
  deepStrictEqual(papaya.content.messages.map(({ author }) => author), ["builder"]);
});

Deno.test("mcp --user serves connected services as the person, through an expiry", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  addServices(papaya);
  await setup.connect();
  const side = papaya.directory.addWorkspace("Side");
  const undecided = await machine.run(["mcp", "--user"]);
  strictEqual(undecided.code, 1);
  match(undecided.stderr, /--workspace.*Acme \(acme\); Side \(side\)/);

  await using server = await sdkClient(machine, ["mcp", "--user", "--workspace", "side"]);
  deepStrictEqual(await server.toolNames(), [
    "get_work_digest",
    "github__list_issues",
    "github__create_issue",
  ]);
  papaya.signIns.accessTokens.clear();
  strictEqual(textOf(await server.call("github__create_issue")), "created");
  const { route, token } = papaya.requests.at(-1);
  ok(route.includes(side.id) && papaya.signIns.accessTokens.has(token));
});

Deno.test("a server ends with its input, and refuses a message past its limit", async () => {
  await using setup = connectedMachine();
  setup.papaya.faults.add({ hang: true });
  deepStrictEqual(await setup.machine.run(PINNED), {
    code: 0,
    signal: null,
    stdout: "",
    stderr: "",
  });
  const { code, stderr } = await setup.machine.run(PINNED, { stdin: "x".repeat(11 << 20) });
  strictEqual(code, 1);
  match(stderr, /maximum size/);
});

Deno.test("print-config prints each mode's server", async () => {
  await using setup = connectedMachine();
  const { papaya, machine } = setup;
  const agent = papaya.directory.addAgent("Builder");
  writeConnectedHome(machine.home, papaya, papaya.connect({ agent }));
  const cases = {
    "--agent @Scout --read-only": { "papaya-scout": "--agent scout --read-only" },
    "--multi-pinned": { "papaya-builder": "--agent builder", "papaya-scout": "--agent scout" },
    "--multi-agent": { "papaya-agents": "--multi-agent" },
    "--user": { "papaya-user": "--user" },
    "--user --workspace w1": { "papaya-user-w1": "--user --workspace w1" },
  };
  for (const [flags, expected] of Object.entries(cases)) {
    const { stdout } = await machine.run(["mcp", "print-config", ...flags.split(" ")]);
    const servers = Object.entries(JSON.parse(stdout).mcpServers)
      .map(([name, { args }]) => [name, args.slice(1).join(" ")]);
    deepStrictEqual(Object.fromEntries(servers), expected);
  }
});

Deno.test("a missing mode or an unknown ref is one message and exit 1", async () => {
  await using setup = connectedMachine();
  const commands = [
    ...["", "--agent scout --user", "--agent nobody", "--user", "--multi-agent --workspace w"],
    ...["print-config", "print-config --user --multi-agent", "print-config --agent nobody"],
    ...["doctor --agent nobody", "persona-prompt --agent nobody"],
  ];
  for (const words of commands) {
    const { code, stdout, stderr } = await setup.machine.run(`mcp ${words}`.trim().split(" "));
    deepStrictEqual([code, stdout, stderr.trim().split("\n").length], [1, "", 2], words);
  }
});

Deno.test("the agent that connect pinned is served with no entry of its own, and none is saved", async () => {
  await using setup = connectedMachine();
  const { papaya, machine, connection } = setup;
  const config = JSON.stringify({ ...configOf(machine), agents: undefined });
  const path = machine.write(join(machine.home, "config.json"), config);

  const listed = (await machine.run(["mcp", "list-agents"])).stdout;
  strictEqual(listed, `scout\tscout\t${papaya.workspace.id}\n`);
  match(
    (await machine.run(["mcp", "persona-prompt", "--agent=scout"])).stdout,
    /agent_ref: "scout"/,
  );
  const doctor = async () => (await machine.run(["mcp", "doctor"])).stdout;
  strictEqual(JSON.parse(await doctor())[0].connection_id, connection.id);
  doesNotMatch(await doctor(), /pagc_/);
  papaya.directory.revoke(connection);
  strictEqual(JSON.parse(await doctor())[0].api_status, "error: token_rejected");
  strictEqual(Deno.readTextFileSync(path), config);
});
