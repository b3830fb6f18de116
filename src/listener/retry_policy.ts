/**
 * What the end of a run means for its event and its lease.
 *
 * @module
 */

import type { JobResult } from "../jobs/job.ts";
import type { Outcome } from "./ledger/history.ts";
import { INTERRUPTED } from "./ledger/leases.ts";

/** Why the listener stopped a run. */
export type StopReason =
  | "shutdown"
  | "lease_lost"
  /** A person took the subject away. */
  | "taken_away"
  /** The job gave its lease back itself, and then did not end. */
  | "given_back"
  | "stalled"
  | "timed_out";

export interface Settlement {
  readonly outcome: Outcome;
  readonly detail: string;
  /**
   * `done`: it leaves the ledger. `waiting`: it runs again. `struck` and `unlucky`: it runs again
   * after a failure that may be its own fault, or that is not.
   */
  readonly event: "done" | "waiting" | "struck" | "unlucky";
  /** The reason to decline the lease with. Null is a plain release: peers will not run the event. */
  readonly decline: string | null;
}

/** A failure this quick did no real work. Many in a row mean a usage limit or a broken setup. */
const INSTANT_MS = 10_000;
/** After this many strikes an event is given up. */
export const MAX_STRIKES = 7;
/** What the waits between those come to. News on a subject cuts a wait short, but not this. */
export const PATIENCE_MS = 11 * 3_600_000;

export function retryDelayMs(strikes: number): number {
  return 30_000 * 4 ** (Math.min(strikes, MAX_STRIKES - 1) - 1);
}

const STOPPED: Readonly<Record<StopReason, Settlement>> = {
  shutdown: {
    outcome: "interrupted",
    detail: "the listener is stopping",
    event: "waiting",
    decline: INTERRUPTED,
  },
  lease_lost: {
    outcome: "interrupted",
    detail: "its lease was lost",
    event: "waiting",
    decline: INTERRUPTED,
  },
  taken_away: {
    outcome: "cancelled",
    detail: "a person took it away",
    event: "done",
    decline: null,
  },
  given_back: {
    outcome: "declined",
    detail: "it was given back",
    event: "done",
    decline: "Handed back",
  },
  stalled: {
    outcome: "stalled",
    detail: "it showed no sign of life",
    event: "done",
    decline: "The run stalled",
  },
  timed_out: { outcome: "failed", detail: "it ran past its timeout", event: "done", decline: null },
};

export function settlementOf(
  result: JobResult,
  run: { durationMs: number; stopReason: StopReason | undefined },
): Settlement {
  const { exitCode, declined, unavailable, summary } = result;
  if (declined !== undefined) {
    return { outcome: "declined", detail: declined, event: "done", decline: declined };
  }
  if (result.stopped && run.stopReason) return STOPPED[run.stopReason];
  if (unavailable) {
    return { outcome: "failed", detail: unavailable, event: "unlucky", decline: unavailable };
  }
  if (exitCode === 0) {
    return { outcome: "succeeded", detail: summary ?? "", event: "done", decline: null };
  }
  const started = exitCode !== -1;
  const detail = [started ? `exit status ${exitCode}` : "could not start", summary].filter(Boolean)
    .join(": ");
  return !started || run.durationMs < INSTANT_MS
    ? { outcome: "failed", detail, event: "struck", decline: `The run failed at once (${detail})` }
    : { outcome: "failed", detail, event: "done", decline: null };
}
