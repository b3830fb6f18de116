/**
 * What the end of a run means for its work and its lease: the whole retry policy.
 *
 * To Papaya a decline means "not mine". So a work item or an instruction is declined only when that
 * is true, and its lease is kept while it waits for another try.
 *
 * @module
 */

import type { Cause, JobResult, PassingFault, StopReason } from "../jobs/job.ts";

export type Release =
  /** Peers will not run the event. */
  | { readonly as: "plain" }
  /** Others may take the subject. `handed_back` also ends Papaya's hold on a work item. */
  | { readonly as: "declined" | "handed_back"; readonly reason: string };

export type Fate =
  /** `gaveUp`: a passing fault came too often. */
  | { readonly next: "end"; readonly release: Release; readonly gaveUp?: true }
  /** `tries` is the new count of its own failures. Without a release, the lease is kept. */
  | {
    readonly next: "retry";
    readonly delayMs: number;
    readonly tries: number;
    readonly release?: Release;
  };

/** How the work stood before this run ended. */
export interface Standing {
  /**
   * `lasting`: a work item or an instruction. `message`: anything else under a lease.
   * `unleased`: a dispatched job or a replay, which cannot be given back or wait for long.
   */
  readonly work: "lasting" | "message" | "unleased";
  /** Failures of its own since it last got anywhere. */
  readonly tries: number;
  /** Since it came to this machine. */
  readonly ageMs: number;
}

/**
 * The circuit breaker's view of a passing fault. `machine`: the breaker holds all work back.
 * `job`: this job waits, and the try counts. `unsure`: it waits, and the try does not count.
 */
export type Blame = "machine" | "job" | "unsure";

export interface Circumstances extends Standing {
  readonly blame: Blame;
  /** Nothing is given up while every run fails. */
  readonly allFailing: boolean;
  readonly now: number;
}

/** The wait after each failure. The failure after the last wait is final. */
const HOST_DELAYS_S = [2, 8, 32, 128, 512];
/** Long enough to outlast the usage limit of a host that a command wraps. */
const START_DELAYS_S = [30, 120, 480, 1920, 7200, 7200];
const HOST_FAULTS: readonly PassingFault[] = [
  "capacity",
  "rate_limit",
  "broken_stream",
  "host_crashed",
];
export const LONGEST_PAUSE_MS = 900_000;

export const PLAIN: Release = { as: "plain" };
/** People may be shown a reason, so it never repeats a program's words or a local path. */
export const INTERRUPTED: Release = {
  as: "declined",
  reason: "This machine could not answer just now",
};

export function fateOf(result: JobResult, given: Circumstances): Fate {
  const { cause } = result;
  const retry = (delayMs: number, tries = given.tries): Fate =>
    given.work === "lasting"
      ? { next: "retry", delayMs, tries }
      : { next: "retry", delayMs, tries, release: INTERRUPTED };
  const end: Fate = { next: "end", release: PLAIN };

  if (cause.kind === "not_ours") {
    // A directory's name is this machine's business. The job's own reason is meant for people.
    const reason = result.exitCode === -1 ? "This machine cannot take it" : result.summary ?? "";
    return { next: "end", release: { as: "handed_back", reason } };
  }
  if (cause.kind === "stopped") {
    if (cause.reason === "given_back") {
      return { next: "end", release: { as: "declined", reason: "Handed back" } };
    }
    // Its lease is kept for the person, whatever the work is.
    if (cause.reason === "opened") return { next: "retry", delayMs: 0, tries: given.tries };
    return isInterruption(cause.reason) && given.work !== "unleased" ? retry(0) : end;
  }
  if (cause.kind !== "passing_fault") return end;

  const byHost = HOST_FAULTS.includes(cause.fault);
  if (given.work === "unleased" && !byHost) return end;
  if (given.blame === "machine") return retry(0);
  if (given.blame === "unsure") return retry(LONGEST_PAUSE_MS);
  const delays = byHost ? HOST_DELAYS_S : START_DELAYS_S;
  const tries = result.progressed ? 1 : given.tries + 1;
  // News on a subject cuts a wait short, but must not bring the end forward.
  const patienceMs = delays.reduce((sum, seconds) => sum + seconds * 1000, 0);
  const spent = tries > delays.length && (given.ageMs >= patienceMs || byHost);
  if (spent && (!given.allFailing || given.work === "unleased")) return { ...end, gaveUp: true };
  const delayMs = 1000 * delays[Math.min(tries, delays.length) - 1]!;
  if (cause.fault === "listener_died") return retry(0, tries);
  const askedMs = Math.min((cause.retryAt ?? 0) - given.now, LONGEST_PAUSE_MS);
  return retry(Math.max(delayMs, askedMs), tries);
}

function isInterruption(reason: StopReason): boolean {
  return ["shutdown", "lease_lost", "followed_up"].includes(reason);
}

/** How a run is listed. */
export type Outcome =
  | "succeeded"
  | "asked"
  | "failed"
  | "declined"
  | "stalled"
  | "cancelled"
  | "interrupted";

const OUTCOMES: Readonly<Record<Exclude<Cause["kind"], "stopped"> | StopReason, Outcome>> = {
  done: "succeeded",
  question: "asked",
  not_ours: "declined",
  passing_fault: "failed",
  final_fault: "failed",
  shutdown: "interrupted",
  lease_lost: "interrupted",
  taken_away: "cancelled",
  withdrawn: "cancelled",
  cancelled: "cancelled",
  opened: "interrupted",
  followed_up: "succeeded",
  given_back: "declined",
  stalled: "stalled",
  timed_out: "failed",
};

export function outcomeOf(cause: Cause): Outcome {
  return OUTCOMES[cause.kind === "stopped" ? cause.reason : cause.kind];
}
