/**
 * Wakes whoever waits on an inbox: in this process directly, in others through a watched file.
 *
 * Watching the database itself would not do, as its files change before a commit can be read.
 *
 * @module
 */

import { Alarm, type Clock } from "../lib/clock.ts";
import { notifyWatchers, watchFile } from "../lib/watch.ts";

export interface WaitOptions {
  timeoutMs: number;
  signal?: AbortSignal;
}

/** With a watch, this covers only a writer that died before it notified. */
const RECHECK_MS = { watched: 60_000, unwatched: 2500 };

export class Changes {
  readonly #clock: Clock;
  readonly #file: string | undefined;
  readonly #waiters = new Set<Alarm>();

  /** Without `file`, only this process is woken. */
  constructor(clock: Clock, file?: string) {
    this.#clock = clock;
    this.#file = file;
  }

  readonly notify = (): void => {
    for (const waiter of this.#waiters) waiter.ring();
    if (this.#file) notifyWatchers(this.#file);
  };

  /** The first result of `probe` that is not `undefined`; or that, on a timeout or an abort. */
  async until<Result>(
    probe: () => Result | undefined,
    { timeoutMs, signal = new AbortController().signal }: WaitOptions,
  ): Promise<Result | undefined> {
    const alarm = new Alarm(this.#clock);
    let late = timeoutMs <= 0;
    using cleanup = new DisposableStack();
    cleanup.defer(this.#clock.after(timeoutMs, () => {
      late = true;
      alarm.ring();
    }));
    this.#waiters.add(alarm);
    cleanup.defer(() => this.#waiters.delete(alarm));
    const watcher = !late && this.#file && cleanup.use(watchFile(this.#file, () => alarm.ring()));
    const recheckMs = RECHECK_MS[watcher ? "watched" : "unwatched"];

    while (!signal.aborted) {
      const result = probe();
      if (result !== undefined || late) return result;
      await alarm.wait(this.#file ? recheckMs : Infinity, signal);
    }
  }
}
