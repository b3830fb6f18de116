import { deepStrictEqual } from "node:assert";
import { SilenceWatch } from "./silence.ts";

Deno.test("only an exchange that stays quiet past its limit is given up, and then the timer stops", () => {
  const timers = [];
  let now = 0;
  const watch = new SilenceWatch({ now: () => now, after: (_, action) => timers.push(action) });
  const givenUp = [];
  const [quiet, talking, done] = ["quiet", "talking", "done"].map((name) => ({
    heardAt: 0,
    limitMs: 100,
    onSilence: () => givenUp.push(name),
  }));
  for (const each of [quiet, talking, done]) watch.add(each);
  watch.delete(done);
  talking.heardAt = 60;
  now = 101;
  timers.pop()();
  deepStrictEqual([givenUp, timers.length], [["quiet"], 1]);
  for (const each of [quiet, talking]) watch.delete(each);
  timers.pop()();
  deepStrictEqual(timers, []);
});
