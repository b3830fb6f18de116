/**
 * How an idle process hears that a session has started, or that events may now come for it.
 *
 * @module
 */

import { inHome } from "../home/home.ts";
import { Alarm, type Clock, sleep } from "../lib/clock.ts";
import { exists } from "../lib/files.ts";
import { notifyWatchers, watchFile } from "../lib/watch.ts";

/** With a watch, looking again covers only what nobody announces, such as a crash. */
const RECHECK_MS = { watched: 60_000, unwatched: 2500 };

function signalFile(home: string): string {
  return inHome(home, "sessions", "changed");
}

export function announceSessionChange(home: string): void {
  notifyWatchers(signalFile(home));
}

export class SessionChanges implements Disposable {
  readonly #path: string;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  #watcher: Disposable | undefined;
  #hasFired = false;

  constructor(home: string, clock: Clock) {
    this.#path = signalFile(home);
    this.#clock = clock;
    this.#alarm = new Alarm(clock);
  }

  /**
   * Waits until it is time to look again, and for `mostMs` at most. The first wait is a short one
   * with no watch, which a start need not pay for.
   */
  async wait(signal: AbortSignal, mostMs = Infinity): Promise<void> {
    const recheckMs = RECHECK_MS[this.#watcher ? "watched" : "unwatched"];
    await this.#alarm.wait(Math.min(mostMs, recheckMs), signal);
    // Whoever is deleting the home must be left to finish.
    if (this.#hasFired && !exists(this.#path)) {
      await sleep(this.#clock, RECHECK_MS.unwatched, signal);
    }
    // The change may have been the file's deletion, which ends a watch.
    if (this.#hasFired || signal.aborted) this[Symbol.dispose]();
    if (signal.aborted) return;
    this.#watcher ??= watchFile(this.#path, () => {
      this.#hasFired = true;
      this.wake();
    });
  }

  /** Ends the wait under way, or the next. */
  wake(): void {
    this.#alarm.ring();
  }

  [Symbol.dispose](): void {
    this.#watcher?.[Symbol.dispose]();
    this.#watcher = undefined;
    this.#hasFired = false;
  }
}
