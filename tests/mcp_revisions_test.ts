import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { inputRequired } from "@modelcontextprotocol/server";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { serveSessionless } from "./support/sessionless_mcp.ts";

const NEW = "2026-07-28";
const OLD = "2025-11-25";
const MODES = { new: { pin: NEW }, either: "auto", old: "legacy" };
const _meta = {
  "io.modelcontextprotocol/protocolVersion": NEW,
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** The official SDK's client, on the pass-through. */
async function hostOn(machine, speaks, capabilities = {}) {
  const client = new Client({ name: "test-host", version: "1" }, {
    versionNegotiation: { mode: MODES[speaks] },
    capabilities,
  });
  const transport = new StdioClientTransport({
    ...machine.server(EXECUTABLE, ["mcp", "passthrough"]),
    stderr: "ignore",
  });
  await client.connect(transport).catch(async (error) => {
    await transport.close();
    throw error;
  });
  return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
}

const textOf = async (client, name, input = {}) =>
  (await client.callTool({ name, arguments: input })).content[0].text;

function serving(speaks) {
  const setup = connectedMachine();
  const handler = speaks !== "old" &&
    serveSessionless(setup.papaya, speaks === "new" ? "reject" : "stateless");
  return { ...setup, handler };
}

const pairs = [
  ["new", "new", NEW],
  ["new", "either", NEW],
  ["either", "new", NEW],
  ["either", "either", NEW],
  ["either", "old", OLD],
  ["old", "either", OLD],
];
for (const [host, server, revision] of pairs) {
  Deno.test(`a host (${host}) and a server (${server}) work together with MCP ${revision}`, async () => {
    await using setup = serving(server);
    const { papaya, machine } = setup;
    papaya.agent.context.rules = [{ id: "r1", text: "No.", enforce: { deny_tool: "*_memory" } }];
    await using client = await hostOn(machine, host);
    const names = (await client.listTools()).tools.map(({ name }) => name);
    ok(names.includes("post_message") && names.includes("papaya_inbox"));
    await textOf(client, "reserve_subject", { subject: "work_item:1" });
    match(papaya.leases.on("work_item:1").sessionId, /-[ig]-/);
    match(await textOf(client, "save_agent_memory", { content: "x" }), /^Blocked by agent rule/);
    match(await textOf(client, "papaya_session"), /pending/);
    const call = papaya.requests.find(({ body }) => body?.method === "tools/call");
    strictEqual(call.headers["mcp-protocol-version"], revision);
    match((await machine.run(["doctor"])).stdout, /^ok +mcp /m);
  });
}

Deno.test("a host and a server with no revision in common get an error that names it", async () => {
  await using older = serving("old");
  const { error } = await new McpHost(older.machine).request("tools/call", {
    name: "whoami",
    _meta,
  });
  match(error.message, /does not accept MCP 2026-07-28/);
  await rejects(hostOn(older.machine, "new"), /2026-07-28/);

  await using newer = serving("new");
  const host = new McpHost(newer.machine);
  await host.send({ id: 1, method: "initialize", params: { protocolVersion: OLD } });
  const { code, stderr } = await host.process.finished;
  strictEqual(code, 1);
  match(stderr, /refused the MCP handshake: .*protocol version/i);
});

Deno.test("a server's refusal of the probe is remembered, so a later start does not wait for it", async () => {
  await using setup = serving("old");
  const probed = async () =>
    (await new McpHost(setup.machine).request("server/discover", { _meta })).error?.code;
  strictEqual(await probed(), -32601);
  serveSessionless(setup.papaya);
  const outage = setup.papaya.faults.add({ bodyIncludes: "server/discover", hang: true });
  strictEqual(await probed(), -32601);
  outage.remove();
  await until(async () => await probed() === undefined, "the upgrade to be noticed");
});

Deno.test("arguments that a tool marks go into headers too, even before it is listed", async () => {
  await using setup = serving("new");
  const { papaya, machine } = setup;
  const place = {
    type: "object",
    properties: { city: { type: "string", "x-mcp-header": "City" } },
  };
  const inputSchema = { type: "object", properties: { place } };
  papaya.mcp.addTools({ name: "wéather", inputSchema, run: () => "Sunny" });
  const mismatch = { jsonrpc: "2.0", id: 1, error: { code: -32020, message: "Header mismatch" } };
  papaya.faults.add({ bodyIncludes: "tools/call", times: 1, status: 400, body: mismatch });
  strictEqual(
    await new McpHost(machine).call("wéather", { place: { city: "Zürich" } }, _meta),
    "Sunny",
  );
  const { headers } = papaya.requests.findLast(({ body }) => body?.method === "tools/call");
  deepStrictEqual(
    [headers["mcp-name"], headers["mcp-param-city"], papaya.mcp.calls.length],
    ["=?base64?d8OpYXRoZXI=?=", "=?base64?WsO8cmljaA==?=", 1],
  );
});

Deno.test("a tool's question reaches the host, and the answer returns", async () => {
  await using setup = serving("new");
  const requestedSchema = { type: "object", properties: { colour: { type: "string" } } };
  setup.papaya.mcp.addTools({
    name: "ask",
    run: (_, { extra }) =>
      extra.mcpReq.inputResponses?.which.content.colour ?? inputRequired({
        inputRequests: { which: inputRequired.elicit({ message: "Which?", requestedSchema }) },
      }),
  });
  await using client = await hostOn(setup.machine, "new", { elicitation: { form: {} } });
  client.setRequestHandler(
    "elicitation/create",
    () => ({ action: "accept", content: { colour: "red" } }),
  );
  strictEqual(await textOf(client, "ask"), "red");
});

Deno.test("a subscription is acknowledged once, outlasts a failure, and ends when cancelled", async () => {
  await using setup = serving("new");
  const { papaya, machine, handler } = setup;
  papaya.faults.add({ bodyIncludes: "subscriptions/listen", lose: "request", times: 1 });
  const host = new McpHost(machine);
  const notifications = { toolsListChanged: true };
  await host.send({ id: "s", method: "subscriptions/listen", params: { notifications, _meta } });
  await until(() => handler.notify.toolsChanged() ?? host.messages.length > 1);
  deepStrictEqual(
    host.messages.slice(0, 2).map((
      { method, params },
    ) => [method, params._meta["io.modelcontextprotocol/subscriptionId"]]),
    [["notifications/subscriptions/acknowledged", "s"], ["notifications/tools/list_changed", "s"]],
  );
  await host.send({ method: "notifications/cancelled", params: { requestId: "s" } });
  await host.call("whoami", {}, _meta);
  const heard = host.messages.length;
  handler.notify.toolsChanged();
  await host.call("whoami", {}, _meta);
  strictEqual(host.messages.length, heard + 1);
});
