import { deepStrictEqual } from "node:assert";
import { parseMessage } from "../src/mcp/relay/message.ts";
import { HostedSession } from "../src/mcp/upstream/hosted_session.ts";
import { systemClock } from "../src/lib/clock.ts";

const cases = [
  ["tools/call", { minutes: 30, repeatable: false, standing: false }],
  ["resources/read", { minutes: 1, repeatable: false, standing: false }],
  ["tools/list", { minutes: 1, repeatable: true, standing: false }],
  ["initialize", { minutes: 1, repeatable: true, standing: false }],
  ["subscriptions/listen", { minutes: 1, repeatable: false, standing: true }],
];

/** A session whose transport answers at once with `status`, and records what it was asked. */
function recorded(status) {
  const sent = [];
  const session = new HostedSession({
    apiUrl: "https://papaya.test",
    credentials: { token: () => "token" },
    clock: systemClock,
    transport: {
      send(request, read) {
        sent.push(request);
        const body = JSON.stringify({ id: 1, result: {} });
        const headers = { "content-length": `${body.length}` };
        return read(new Response(body, { status, headers }), () => {});
      },
    },
    room() {},
  });
  return { session, sent };
}

for (const [method, expected] of cases) {
  Deno.test(`${method} goes to the transport with ${JSON.stringify(expected)}`, async () => {
    const { session, sent } = recorded(200);
    await session.request(parseMessage(JSON.stringify({ id: 1, method })));
    const [{ silenceMs, repeatable, standing }] = sent;
    deepStrictEqual({ minutes: silenceMs / 60_000, repeatable, standing }, expected);
  });
}

Deno.test("the notification stream has no deadline, and is not asked for again after a 405", async () => {
  const { session, sent } = recorded(405);
  await session.listen();
  deepStrictEqual(sent.map(({ standing, silenceMs }) => [standing, silenceMs]), [[
    true,
    undefined,
  ]]);
});
