import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ROOT } from "../build.ts";
import { Machine } from "../machine.ts";
import { Papaya, spawnPapaya, startPapaya } from "./mod.ts";

function asAgent(send, url, connection) {
  return async (path, body?) => {
    const response = await send(
      new Request(`${url}/api/v1/workspaces/${connection.agent.workspace.id}${path}`, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${connection.token}` },
        body: JSON.stringify(body),
      }),
    );
    return { status: response.status, ...await response.json() };
  };
}

const EVENTS = "/polyweave-agents/me/events";
const bid = (session_id) => ({ subject: "thread:1", session_id });

Deno.test("the stand-in pages a stream, hides private events and resumes from the ack", async () => {
  const papaya = new Papaya();
  const call = asAgent(papaya.handle, "http://papaya.test", papaya.connect());
  papaya.events.assignMany(3);
  papaya.events.dm({ only: papaya.connect() });

  const first = await call(`${EVENTS}?limit=2&since=0`);
  deepStrictEqual([first.events.map(({ id }) => id), first.has_more], [[1, 2], true]);
  await call(`${EVENTS}/ack`, { cursor: 2 });
  const rest = await call(`${EVENTS}?limit=1`);
  deepStrictEqual([rest.events.map(({ id }) => id), rest.has_more], [[3], false]);
});

Deno.test("the stand-in's leases exclude other sessions until they expire", async () => {
  let now = 0;
  const papaya = new Papaya({ now: () => now, leaseTtlSeconds: 10 });
  const call = asAgent(papaya.handle, "http://papaya.test", papaya.connect());

  strictEqual((await call("/subjects/reserve", bid("a"))).reservation.renewed, false);
  strictEqual((await call("/subjects/reserve", bid("a"))).reservation.renewed, true);
  strictEqual((await call("/subjects/reserve", bid("b"))).detail.reason, "leased");
  now = 10_000;
  strictEqual((await call("/subjects/reserve", bid("b"))).reservation.renewed, false);
  deepStrictEqual(papaya.events.all().map(({ kind, payload }) => payload.reason ?? kind), [
    "subject.reserved",
    "expired",
    "subject.reserved",
  ]);
});

Deno.test("the stand-in loses a reply after doing the work, and a request before", async () => {
  await using papaya = startPapaya();
  const call = asAgent(fetch, papaya.url, papaya.connect());
  papaya.faults.add({ route: "/reserve", lose: "request", times: 1 });
  papaya.faults.add({ route: "/reserve", lose: "reply", times: 1 });

  await rejects(call("/subjects/reserve", bid("a")), TypeError);
  strictEqual(papaya.leases.active().length, 0);
  await rejects(call("/subjects/reserve", bid("a")), TypeError);
  strictEqual((await call("/subjects/reserve", bid("a"))).reservation.renewed, true);
});

Deno.test("the stand-in rings the doorbell, and closes it when the token is revoked", async () => {
  await using papaya = startPapaya();
  const connection = papaya.connect();
  const socket = new WebSocket(`${papaya.url}/agent-client/ws?token=${connection.token}`);
  const next = (type) => new Promise((resolve) => socket.addEventListener(type, resolve));
  await next("open");
  const ringing = setInterval(() => papaya.events.assign(), 10);
  strictEqual(JSON.parse((await next("message")).data).event, "papaya.events_available");
  clearInterval(ringing);
  papaya.directory.revoke(connection);
  strictEqual((await next("close")).code, 4001);
});

for (const mcpReplies of ["json", "sse"]) {
  for (const mcpSessions of [true, false]) {
    Deno.test(`the stand-in serves MCP as ${mcpReplies}, sessions ${mcpSessions}`, async () => {
      await using papaya = startPapaya({ mcpReplies, mcpSessions });
      const client = new Client({ name: "test", version: "1" });
      const transport = new StreamableHTTPClientTransport(new URL(`${papaya.url}/api/v1/mcp/`), {
        requestInit: { headers: { authorization: `Bearer ${papaya.connect().token}` } },
      });
      await client.connect(transport);
      strictEqual(transport.sessionId !== undefined, mcpSessions);
      ok(client.getInstructions().includes("Scout"));
      await client.callTool({ name: "post_message", arguments: { content: "hello" } });
      strictEqual(papaya.content.messages[0].content, "hello");
      await client.close();
    });
  }
}

Deno.test("the stand-in can be driven from another process", async () => {
  await using papaya = await spawnPapaya();
  const call = asAgent(fetch, papaya.url, await papaya.control("connect"));
  await papaya.control("assignMany", { count: 5 });
  strictEqual((await call(`${EVENTS}?since=0`)).events.length, 5);
});

Deno.test("a person can assign and comment from a terminal, and sees what Papaya does", async () => {
  await using machine = new Machine();
  // The stand-in's libraries are in this account's cache.
  const env = { DENO_DIR: undefined, ...Deno.env.toObject() };
  const options = { program: Deno.execPath(), cwd: ROOT, env };
  const task = ["run", "-A", "tools/local-papaya/main.ts", "--port"];
  const server = machine.start([...task, "0"], options);
  const [, port] = await server.shows(/127.0.0.1:(\d+)\n/);
  const act = (...words) => machine.run([...task, port, ...words], options);

  strictEqual((await act("assign", "Fix the cart")).stdout, "Assigned ACME-1.\n");
  await server.shows(/ACME-1 takeover: /);
  strictEqual((await act("comment", "ACME-1", "Soon")).stdout, "Commented on ACME-1.\n");
  match((await act("comment", "ACME-9", "Soon")).stderr, /no work item ACME-9/);
  strictEqual((await act("assign", "Fix the tax")).stdout, "Assigned ACME-2.\n");
  await server.shows(/ACME-2 takeover: /);
  match((await act("assign", "--tax is ignored")).stderr, /^Unknown option .*\nUsage:/);
});
