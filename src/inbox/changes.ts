/**
 * Wakes whoever waits on an inbox: in this process directly, in others through a watched file.
 *
 * Watching the database itself would not do, as its files change before a commit can be read.
 *
 * @module
 */

import { Alarm, type Clock } from "../lib/clock.ts";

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
    try {
      this.#touch({ append: false });
    } catch {
      // The change is saved, and a full disk must not say otherwise. Rechecking finds it.
    }
  };

  #touch({ append }: { append: boolean }): void {
    if (this.#file) Deno.writeTextFileSync(this.#file, append ? "" : "\n", { append, mode: 0o600 });
  }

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
    const watcher = late ? undefined : cleanup.use(this.#watch(alarm));
    const recheckMs = RECHECK_MS[watcher ? "watched" : "unwatched"];

    while (!signal.aborted) {
      const result = probe();
      if (result !== undefined || late) return result;
      await alarm.wait(this.#file ? recheckMs : Infinity, signal);
    }
  }

  #watch(alarm: Alarm): Disposable | undefined {
    if (!this.#file) return;
    try {
      this.#touch({ append: true });
      const watcher = Deno.watchFs(this.#file);
      (async () => {
        for await (const { kind } of watcher) if (kind !== "access") alarm.ring();
      })().catch(() => {});
      return watcher;
    } catch {
      // Editors can use up the user's allowance of watches. Rechecking still finds the change.
    }
  }
}
