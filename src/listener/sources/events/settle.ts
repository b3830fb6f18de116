/**
 * Writes an event's fate into the queue.
 *
 * @module
 */

import { INSTRUCTION_KIND } from "../../../agent/playbook.ts";
import { jobIdOf, type JobResult, type StartFault } from "../../../jobs/job.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { CircuitBreaker } from "../../breaker.ts";
import type { Dependencies } from "../../dependencies.ts";
import { workOf } from "../../ledger/history.ts";
import { detailOf } from "../../report/detail.ts";
import { type Fate, outcomeOf, PLAIN, type Standing } from "../../retry_policy.ts";

type SettleDependencies = Pick<Dependencies, "clock" | "ledger" | "emit" | "program">;

/** Papaya takes a decline of these to mean "not mine", and bars machines from them for a day. */
export function isLasting(subject: string): boolean {
  return /^(work_item|instruction):/.test(subject);
}

export function standingOf(event: PapayaEvent, { clock, ledger }: SettleDependencies): Standing {
  const { tries = 0, receivedAt = clock.now() } = ledger.queue.entry(event.id) ?? {};
  const work = isLasting(event.subject!) ? "lasting" : "message";
  return { work, tries, ageMs: clock.now() - receivedAt };
}

export function settleEvent(
  { id, kind }: PapayaEvent,
  { cause, progressed }: JobResult,
  fate: Fate,
  { clock, ledger: { queue } }: SettleDependencies,
): void {
  if (cause.kind === "done" || cause.kind === "question") return queue.remove(id);
  // Papaya closes an instruction at its result, so another run could report nothing.
  if (fate.next === "end") return kind === INSTRUCTION_KIND ? queue.remove(id) : queue.giveUp(id);
  if (cause.kind === "passing_fault") queue.noteFailure(id, fate.tries);
  if (fate.delayMs) queue.defer(id, clock.now() + fate.delayMs);
  if (fate.release) queue.letGo(id);
  else if (progressed || cause.kind === "stopped") queue.restartHold(id, clock.now());
}

/** For a failure with no run to end. A lease that the event has is left as it is. */
export function failAttempt(
  event: PapayaEvent,
  fault: StartFault,
  summary: string | undefined,
  deps: SettleDependencies & { breaker: CircuitBreaker },
): void {
  const result: JobResult = { cause: { kind: "passing_fault", fault }, exitCode: -1, summary };
  const judged = deps.breaker.judge(jobIdOf(event.id), result, standingOf(event, deps));
  const fate = judged.next === "retry" ? { ...judged, release: undefined } : judged;
  settleUnrun(event, result, fate, deps);
}

/** Ends an event that a person has called off while no job ran on it. */
export function endUnrun(
  event: PapayaEvent,
  reason: "cancelled" | "withdrawn",
  deps: SettleDependencies,
): void {
  const result: JobResult = { cause: { kind: "stopped", reason }, exitCode: -1 };
  settleUnrun(event, result, { next: "end", release: PLAIN }, deps);
}

/** An end is listed among the runs, or `jobs` could neither show it nor retry it. */
function settleUnrun(
  event: PapayaEvent,
  result: JobResult,
  fate: Fate,
  deps: SettleDependencies,
): void {
  const { clock, emit, ledger, program } = deps;
  ledger.transaction(() => {
    settleEvent(event, result, fate, deps);
    if (fate.next === "end") {
      const run = ledger.history.start(workOf(event), program, clock.now());
      ledger.history.end(run, outcomeOf(result.cause), detailOf(result), result, 0);
    }
    emit({ type: "attempt_failed", event, result, fate });
  });
}
