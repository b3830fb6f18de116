import { strictEqual } from "node:assert";
import { Machine } from "../../tools/machine.ts";
import { systemClock } from "../lib/clock.ts";
import { makePrivateDirectory } from "../lib/files.ts";
import { announceSessionChange, SessionChanges } from "./changes.ts";

Deno.test("an announcement wakes every watcher, and starting to watch wakes none", async () => {
  await using machine = new Machine();
  makePrivateDirectory(`${machine.home}/sessions`);
  announceSessionChange(machine.home);
  const stop = new AbortController();
  const noTimers = { ...systemClock, after: () => () => {} };
  const watchers = [0, 1, 2].map(() => new SessionChanges(machine.home, noTimers));
  for (const watcher of watchers) {
    watcher.wake();
    await watcher.wait(stop.signal);
  }
  const waits = watchers.map((watcher) => watcher.wait(stop.signal));
  announceSessionChange(machine.home);
  await Promise.all(waits);

  // Watchers that woke each other would never come to rest.
  const signalFile = `${machine.home}/sessions/changed`;
  const { ctime } = Deno.statSync(signalFile);
  for (let count = 0; count < 200; count++) {
    const watcher = new SessionChanges(machine.home, noTimers);
    watchers.push(watcher);
    watcher.wake();
    await watcher.wait(stop.signal);
  }
  strictEqual(Deno.statSync(signalFile).ctime?.getTime(), ctime?.getTime());
  for (const watcher of watchers) watcher[Symbol.dispose]();
});
