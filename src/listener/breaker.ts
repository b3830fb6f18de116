/**
 * Holds new work back while it would only fail, so that an outage does not burn through the queue.
 *
 * @module
 */

import type { JobResult, PassingFault } from "../jobs/job.ts";
import { backoffMs } from "../lib/backoff.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import type { Dependencies } from "./dependencies.ts";
import { detailOf } from "./report/detail.ts";
import { type Blame, type Fate, fateOf, LONGEST_PAUSE_MS, type Standing } from "./retry_policy.ts";

/** One job that keeps failing is that job's problem. This many are the machine's. */
const DISTINCT_FAILURES = 3;
const MACHINE_FAULTS: readonly PassingFault[] = [
  "usage_limit",
  "signed_out",
  "offline",
  "cannot_start",
];

type BreakerDependencies = Pick<Dependencies, "clock" | "ledger" | "emit">;

export class CircuitBreaker {
  /** No run starts before this time. */
  until = 0;
  /** Why runs are failing and since when, until one succeeds. */
  failing: { readonly reason: string; readonly since: number } | undefined;
  readonly #deps: BreakerDependencies;
  readonly #failedJobs = new Set<string>();
  /** The jobs that have failed as any would, each with whether another run has worked since. */
  readonly #blamedMachine = new Map<string, boolean>();
  #pauses = 0;

  constructor(deps: BreakerDependencies) {
    this.#deps = deps;
    deps.ledger.setFact("pause", undefined);
  }

  get isOpen(): boolean {
    return this.#deps.clock.now() < this.until;
  }

  /** Counts the end of a run, and says what becomes of its work. */
  judge(jobId: string, result: JobResult, standing: Standing): Fate {
    const { kind } = result.cause;
    if (kind === "done" || kind === "question") this.#worked();
    const blame = this.#blame(jobId, result);
    const now = this.#deps.clock.now();
    const fate = fateOf(result, { ...standing, blame, now, allFailing: !!this.failing });
    if (fate.next === "end") this.#blamedMachine.delete(jobId);
    return fate;
  }

  /** Tries work again now, as when a person has put the fault right. */
  close(): void {
    this.until = 0;
    this.#deps.ledger.setFact("pause", undefined);
  }

  /** Follows a clock that was set back. */
  setBack(ms: number): void {
    const { ledger } = this.#deps;
    const shown = ledger.fact("pause");
    this.until -= ms;
    this.failing &&= { ...this.failing, since: this.failing.since - ms };
    ledger.setFact("pause", shown && { ...shown, until: shown.until - ms });
  }

  #worked(): void {
    this.#failedJobs.clear();
    for (const id of this.#blamedMachine.keys()) this.#blamedMachine.set(id, true);
    this.#pauses = 0;
    this.failing = undefined;
  }

  /** A fault that looks like the machine's is believed, unless this job has met it while others worked. */
  #blame(jobId: string, result: JobResult): Blame {
    const { cause } = result;
    if (cause.kind !== "passing_fault" || cause.fault === "listener_died") return "job";
    const ofMachine = MACHINE_FAULTS.includes(cause.fault);
    if (ofMachine && (result.progressed || !this.#blamedMachine.get(jobId))) {
      this.#blamedMachine.set(jobId, false);
      this.#open(detailOf(result), cause.retryAt);
      return "machine";
    }
    if (result.progressed) return "job";
    // With no success since the last failure, a usage limit may be back.
    const unsure = ofMachine && (this.#failedJobs.size > 0 || !!this.failing);
    if (this.#failedJobs.size < DISTINCT_FAILURES) this.#failedJobs.add(jobId);
    if (this.#failedJobs.size === DISTINCT_FAILURES) {
      this.#open(`several jobs in a row failed at once (${detailOf(result)})`);
    }
    return unsure ? "unsure" : "job";
  }

  /** It tries again before a distant `retryAt`, since a person may have lifted the limit. */
  #open(why: string, retryAt = 0): void {
    const { clock, ledger, emit } = this.#deps;
    // Runs that were under way together fail together, and count once.
    if (this.failing && this.isOpen) return;
    const now = clock.now();
    const ms = Math.min(
      backoffMs(++this.#pauses, {
        firstMs: 60_000,
        longestMs: LONGEST_PAUSE_MS,
        random: clock.random,
      }),
      retryAt > now ? retryAt - now : Infinity,
    );
    const reason = oneLine(redact(why), 300);
    this.failing = { reason, since: this.failing?.since ?? now };
    this.until = now + ms;
    ledger.setFact("pause", { until: this.until, reason });
    // The end of the run that opened it is told first.
    queueMicrotask(() => emit({ type: "breaker_opened", ms, reason }));
  }
}
