/**
 * Holds new work back while it would only fail, so that an outage does not burn through the queue.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { duration, oneLine } from "../lib/text.ts";
import { redact } from "../lib/redact.ts";
import type { Dependencies } from "./dependencies.ts";

/** One event that keeps failing is that event's problem. This many are the machine's. */
const DISTINCT_FAILURES = 3;
export const LONGEST_PAUSE_MS = 900_000;

export class CircuitBreaker {
  /** No run starts before this time. */
  until = 0;
  /** Why runs are failing, until one succeeds. */
  reason: string | undefined;
  readonly #deps: Pick<Dependencies, "clock" | "ledger" | "say">;
  readonly #failedEvents = new Set<number>();
  /** The events that have failed as any would, each with whether another run has worked since. */
  readonly #blamedMachine = new Map<number, boolean>();
  #pauses = 0;
  failedBids = 0;

  constructor(deps: Pick<Dependencies, "clock" | "ledger" | "say">) {
    this.#deps = deps;
    deps.ledger.setFact("pause", undefined);
  }

  /** Whether the latest run to succeed or fail at once succeeded. */
  get lastRunWorked(): boolean {
    return this.#failedEvents.size === 0 && !this.reason;
  }

  runWorked(): void {
    this.#failedEvents.clear();
    for (const id of this.#blamedMachine.keys()) this.#blamedMachine.set(id, true);
    this.#pauses = 0;
    this.reason = undefined;
  }

  /**
   * For a failure that looks like the machine's. It is believed, and pauses the listener, unless
   * this event has failed that way before and another has worked since.
   */
  blameMachine(eventId: number, why: string): boolean {
    if (this.#blamedMachine.get(eventId)) return false;
    this.#blamedMachine.set(eventId, false);
    this.#begin(why);
    return true;
  }

  forget(eventId: number): void {
    this.#blamedMachine.delete(eventId);
  }

  runFailedAtOnce(eventId: number, detail: string): void {
    if (this.#failedEvents.size < DISTINCT_FAILURES) this.#failedEvents.add(eventId);
    if (this.#failedEvents.size === DISTINCT_FAILURES) {
      this.#begin(`several events in a row failed at once (${detail})`);
    }
  }

  #begin(why: string): void {
    const { clock, ledger, say } = this.#deps;
    // Runs that were under way together fail together, and count once.
    if (this.reason && clock.now() < this.until) return;
    const ms = backoffMs(++this.#pauses, {
      firstMs: 60_000,
      longestMs: LONGEST_PAUSE_MS,
      random: clock.random,
    });
    const reason = this.reason = oneLine(redact(why), 300);
    this.until = clock.now() + ms;
    ledger.setFact("pause", { until: this.until, reason });
    say("warning", `paused for ${duration(ms)}, and events will wait: ${reason}`);
  }

  /** Follows a clock that was set back. */
  setBack(ms: number): void {
    const { ledger } = this.#deps;
    const shown = ledger.fact("pause");
    this.until -= ms;
    ledger.setFact("pause", shown && { ...shown, until: shown.until - ms });
  }

  /** Papaya did not answer. Returns how long until the next bid. */
  bidFailed(retryAfterMs = 0): number {
    const { clock } = this.#deps;
    const ms = retryAfterMs + backoffMs(++this.failedBids, { random: clock.random });
    this.until = Math.max(this.until, clock.now() + ms);
    return ms;
  }

  bidAnswered(): void {
    this.failedBids = 0;
  }
}
