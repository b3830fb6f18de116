import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { LocalPacerelle } from "../../../tools/local-pacerelle/gateway.ts";
import { until } from "../../../tools/machine.ts";
import { Connection } from "./connection.ts";

/** A real socket on a clock that moves only when told to. */
function rig(prepare = () => Promise.resolve()) {
  const gateway = new LocalPacerelle();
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
  const settings = { socketBase: gateway.url.replace("http", "ws"), token: gateway.token };
  const connection = new Connection({ settings, clock, prepare, onFrame() {}, onFailure() {} });
  const stop = new AbortController();
  const running = connection.run(stop.signal);
  return {
    gateway,
    connection,
    /** Fires the next timer, `lateMs` after it was due, and returns its delay. */
    async fire(lateMs = 0) {
      const { ms, action } = await until(() => timers.values().next().value);
      now += ms + lateMs;
      action();
      await until(() => timers.size);
      return ms;
    },
    async [Symbol.asyncDispose]() {
      stop.abort();
      await running;
      await gateway[Symbol.asyncDispose]();
    },
  };
}

Deno.test("the delay between attempts grows to 30 s and stays there", async () => {
  await using world = rig(() => Promise.reject(new Error("down")));
  const delays = [];
  while (delays.length < 8) delays.push(await world.fire());
  deepStrictEqual(delays, [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
});

Deno.test("a socket is replaced after the machine has slept", async () => {
  await using world = rig();
  await until(() => world.connection.isOpen);
  await world.fire();
  ok(world.connection.isOpen);
  await world.fire(60_000);
  await until(() => world.gateway.requests.length === 2 && world.connection.isOpen);
});

Deno.test("a socket is replaced after five silent minutes, and not before", async () => {
  await using world = rig();
  await until(() => world.connection.isOpen);
  for (let ms = 0; ms < 300_000;) ms += await world.fire();
  strictEqual(world.gateway.requests.length, 1);
  await world.fire();
  await until(() => world.gateway.requests.length === 2 && world.connection.isOpen);
});
