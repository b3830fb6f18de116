/**
 * Holds new work back while it would only fail, so that an outage does not burn through the queue.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { duration, oneLine } from "../lib/text.ts";
import { redact } from "../lib/redact.ts";
import type { Parts } from "./parts.ts";

/** One event that keeps failing is that event's problem. This many are the machine's. */
const DISTINCT_FAILURES = 3;

export class Pause {
  /** No run starts before this time. */
  until = 0;
  /** Why runs are failing, until one succeeds. */
  reason: string | undefined;
  readonly #parts: Pick<Parts, "clock" | "ledger" | "say">;
  readonly #failedEvents = new Set<number>();
  #pauses = 0;
  failedBids = 0;

  constructor(parts: Pick<Parts, "clock" | "ledger" | "say">) {
    this.#parts = parts;
    parts.ledger.setFact("pause", undefined);
  }

  runWorked(): void {
    this.#failedEvents.clear();
    this.#pauses = 0;
    if (this.reason) this.#parts.ledger.setFact("pause", this.reason = undefined);
  }

  runFailedAtOnce(eventId: number, detail: string): void {
    if (this.#failedEvents.size < DISTINCT_FAILURES) this.#failedEvents.add(eventId);
    if (this.#failedEvents.size === DISTINCT_FAILURES) {
      this.runsCannotWork(`several runs in a row failed at once (${detail})`);
    }
  }

  runsCannotWork(why: string): void {
    const { clock, ledger, say } = this.#parts;
    // Runs that were under way together fail together, and count once.
    if (this.reason && clock.now() < this.until) return;
    const ms = backoffMs(++this.#pauses, {
      firstMs: 60_000,
      longestMs: 900_000,
      random: clock.random,
    });
    const reason = this.reason = oneLine(redact(why), 300);
    this.until = clock.now() + ms;
    ledger.setFact("pause", { until: this.until, reason });
    say("warning", `paused for ${duration(ms)}, and events will wait: ${reason}`);
  }

  /** Papaya did not answer. Returns how long until the next bid. */
  bidFailed(retryAfterMs = 0): number {
    const { clock } = this.#parts;
    const ms = retryAfterMs + backoffMs(++this.failedBids, { random: clock.random });
    this.until = Math.max(this.until, clock.now() + ms);
    return ms;
  }

  bidAnswered(): void {
    this.failedBids = 0;
  }
}
