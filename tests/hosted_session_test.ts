import { deepStrictEqual, rejects, strictEqual } from "node:assert";
import { HostedSession } from "../src/mcp/upstream/hosted_session.ts";
import { parseMessage } from "../src/mcp/relay/message.ts";
import { until } from "../tools/machine.ts";
import { Time } from "./simulation/time.ts";
import { events, rawMcpServer } from "./support/raw_mcp_server.ts";

const MINUTE_MS = 60_000;
const request = (method) => parseMessage(JSON.stringify({ jsonrpc: "2.0", id: 1, method }));

/** A session on a fake clock, with a server whose streams say nothing until told to. */
async function quietSession() {
  const streams = [];
  const server = rawMcpServer(() =>
    events(new ReadableStream({ start: (stream) => void streams.push(stream) }))
  );
  const time = new Time();
  const heard = [];
  const session = new HostedSession({
    apiUrl: server.machine.env.PAPAYA_API_URL,
    credentials: { token: () => "token" },
    clock: { now: () => time.now, after: (ms, action) => time.after(ms, action) },
    deliver: ({ method }) => heard.push(method),
    room() {},
  });
  await session.initialize(request("initialize"));
  return {
    session,
    streams,
    heard,
    async say(method) {
      const before = heard.length;
      streams.at(-1).enqueue(new TextEncoder().encode(`data: {"method":"${method}"}\n\n`));
      await until(() => heard.length > before);
    },
    async pass(minutes) {
      let over = false;
      time.after(minutes * MINUTE_MS, () => over = true);
      while (!over) await time.step();
    },
    async [Symbol.asyncDispose]() {
      session.abandon();
      await server[Symbol.asyncDispose]();
    },
  };
}

Deno.test("the notification stream stays open through minutes and hours of quiet", async () => {
  await using quiet = await quietSession();
  quiet.session.listen();
  await until(() => quiet.streams.length);
  for (const minutes of [6, 180]) {
    await quiet.pass(minutes);
    await quiet.say(`after ${minutes}`);
  }
  deepStrictEqual([quiet.heard, quiet.streams.length], [["after 6", "after 180"], 1]);
});

for (const [method, minutes] of [["tools/call", 30], ["resources/read", 1]]) {
  Deno.test(`${method} is given up after ${minutes} min of silence, counted from the last word`, async () => {
    await using quiet = await quietSession();
    const exchange = new AbortController();
    const failing = rejects(quiet.session.request(request(method), exchange), /no answer in/);
    await until(() => quiet.streams.length);
    await quiet.pass(minutes - 0.2);
    await quiet.say("notifications/progress");
    await quiet.pass(minutes - 0.2);
    strictEqual(exchange.signal.aborted, false);
    await quiet.pass(0.4);
    strictEqual(exchange.signal.aborted, true);
    await failing;
  });
}
