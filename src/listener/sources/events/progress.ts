/**
 * Publishes how far this listener has finished: first to the cursor file, then as an ack.
 *
 * A crash costs a repeat, never an event: runs finish out of order, and the cursor stays below the
 * oldest one that has not.
 *
 * @module
 */

import { retryDelayMs } from "../../../lib/backoff.ts";
import { Alarm, sleep } from "../../../lib/clock.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { EventDependencies } from "./dependencies.ts";

/** Each round waits for the disk, so a burst of events shares one. */
const SPACING_MS = 250;

export class Progress {
  readonly #deps: EventDependencies;
  readonly #alarm: Alarm;
  #saved = -1;
  #acked = 0;

  constructor(deps: EventDependencies) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock);
  }

  changed(): void {
    // Most pulls find nothing, and an idle listener should not wake again for those.
    const position = this.#deps.ledger.fact("position");
    if (this.#saved !== position || this.#acked !== position) this.#alarm.ring();
  }

  /** Publishes after each change, and once more when `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, emit } = this.#deps;
    for (let failures = 0, last = false; !last;) {
      await this.#alarm.wait(failures ? 0 : Infinity, signal);
      await sleep(clock, SPACING_MS, signal);
      last = signal.aborted;
      try {
        await this.#publish(last ? undefined : signal);
        failures = 0;
      } catch (error) {
        if (error === signal.reason) continue;
        if (!isApiError(error)) throw error;
        const wait = retryDelayMs(error, ++failures, { random: clock.random });
        if (failures === 1) {
          emit({ type: "request_failed", request: "ack", error, retryInMs: wait });
        }
        await sleep(clock, wait, signal);
      }
    }
  }

  async #publish(signal: AbortSignal | undefined): Promise<void> {
    const { api, ledger, saveCursor } = this.#deps;
    const position = ledger.fact("position");
    if (position === undefined) return;
    const cursor = Math.max(ledger.fact("cursor") ?? 0, ledger.queue.finishedUpTo(position));
    if (cursor > this.#saved) {
      ledger.setFact("cursor", cursor);
      ledger.flush();
      await saveCursor(cursor);
      this.#saved = cursor;
    }
    if (cursor > this.#acked) {
      await api.ack(cursor, { signal, timeoutMs: 3000 });
      this.#acked = cursor;
    }
  }
}
