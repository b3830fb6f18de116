import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { faultyLink } from "../../../tests/support/pacerelle_link.ts";
import { LocalPacerelle } from "../../../tools/local-pacerelle/gateway.ts";
import { until } from "../../../tools/machine.ts";
import { Connection } from "./connection.ts";

/** A real socket on a clock that moves only when told to. */
async function rig(outage?) {
  const gateway = new LocalPacerelle();
  if (outage) gateway.outages.set("GET /ws/agent", outage);
  const link = await faultyLink(gateway);
  const timers = new Set();
  let now = 0;
  const clock = {
    now: () => now,
    random: () => 1,
    after(ms, action) {
      const timer = { ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
  const settings = { socketBase: link.flags[1], token: gateway.token };
  const failures = [];
  const diagnostics = { failed: (_, error) => failures.push(error.message), recovered() {} };
  const connection = new Connection({ settings, clock, diagnostics, onOpen() {}, onFrame() {} });
  const stop = new AbortController();
  const running = connection.run(stop.signal);
  return {
    gateway,
    link,
    connection,
    failures,
    /** Fires the next timer, `lateMs` after it was due, and returns its delay. */
    async fire(lateMs = 0) {
      const timer = await until(() => timers.values().next().value);
      timers.delete(timer);
      now += timer.ms + lateMs;
      timer.action();
      return timer.ms;
    },
    async [Symbol.asyncDispose]() {
      stop.abort();
      await running;
      await link[Symbol.asyncDispose]();
      await gateway[Symbol.asyncDispose]();
    },
  };
}

Deno.test("the delay between attempts grows to 30 s and stays there", async () => {
  await using world = await rig(502);
  const delays = [];
  while (delays.length < 8) {
    await until(() => world.failures.length > delays.length);
    delays.push(await world.fire());
  }
  deepStrictEqual(delays, [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
});

Deno.test("a Retry-After of a day is followed for five minutes", async () => {
  const headers = { "retry-after": "86400" };
  await using world = await rig(() => new Response(null, { status: 429, headers }));
  await until(() => world.failures.length);
  strictEqual(await world.fire(), 300_500);
});

Deno.test("a rejection is believed the third time, and the token is still tried after that", async () => {
  await using world = await rig(401);
  const states = [];
  while (states.length < 3) {
    await until(() => world.failures.length > states.length);
    states.push([world.connection.state, /rejected/.test(world.failures.at(-1))]);
    if (states.length === 3) world.gateway.outages.clear();
    await world.fire();
  }
  deepStrictEqual(states, [["reconnecting", false], ["reconnecting", false], [
    "disconnected",
    true,
  ]]);
  await until(() => world.connection.state === "connected");
});

Deno.test("an idle socket is kept while it answers pings", async () => {
  await using world = await rig();
  await until(() => world.connection.isOpen);
  for (let round = 0; round < 5; round++) {
    await world.fire(60_000);
    ok(await world.connection.submit({ type: "NOVEL" }));
    await world.fire(10_500);
  }
  deepStrictEqual([world.failures, world.gateway.requests.length], [[], 1]);
});

for (
  const [silence, lateMs, mostChecks] of [["while idle", 0, 27], ["during sleep", 3_600_000, 12]]
) {
  Deno.test(`a link that dies ${silence} is replaced within ${mostChecks} s`, async () => {
    await using world = await rig();
    await until(() => world.connection.isOpen);
    world.link.blackHole();
    for (let n = 0; n < mostChecks; n++) await world.fire(n ? 0 : lateMs);
    await until(() => world.failures.length);
    match(world.failures[0], /stopped answering pings/);
    await world.fire();
    await until(() => world.connection.isOpen && world.gateway.requests.length === 2);
  });
}
