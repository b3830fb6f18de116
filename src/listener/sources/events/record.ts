/**
 * Writes the end of a run into the queue, and says it.
 *
 * @module
 */

import { duration, oneLine } from "../../../lib/text.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { Dependencies } from "../../dependencies.ts";
import { type CircuitBreaker, LONGEST_PAUSE_MS } from "../../breaker.ts";
import { MAX_STRIKES, PATIENCE_MS, retryDelayMs, type Settlement } from "../../retry_policy.ts";
import { about } from "./triage.ts";

export type RecordDependencies = Pick<Dependencies, "clock" | "ledger" | "say"> & {
  readonly pause: CircuitBreaker;
};

export function recordSettlement(
  event: PapayaEvent,
  { outcome, detail, event: fate }: Settlement,
  durationMs: number,
  deps: RecordDependencies,
): void {
  const { ledger: { queue }, pause, say } = deps;
  const why = detail && outcome !== "succeeded" ? ` (${oneLine(detail, 300)})` : "";
  if (outcome === "declined") say("info", `harness declined ${event.subject}${why}`);
  else {
    const tone = outcome === "succeeded" ? "good" : "warning";
    say(tone, about(event, `${outcome} after ${duration(durationMs)}`) + why);
  }

  if (fate === "done") {
    queue.remove(event.id);
    pause.forget(event.id);
    if (outcome === "succeeded") pause.runWorked();
  } else if (fate === "struck") failedAtOnce(event, detail, deps);
  else if (fate === "unlucky") failedAsAnyWould(event, detail, deps);
}

/** The event waits longer each time, and a few such events pause the listener. */
export function failedAtOnce(event: PapayaEvent, why: string, deps: RecordDependencies): void {
  deps.pause.runFailedAtOnce(event.id, why);
  const strikes = strike(event, why, deps, PATIENCE_MS);
  if (strikes) tryLater(event, retryDelayMs(strikes), why, deps);
}

/** An event that fails like this while others work must not keep the listener paused. */
function failedAsAnyWould(event: PapayaEvent, why: string, deps: RecordDependencies): void {
  const { ledger: { queue }, pause } = deps;
  const believed = pause.blameMachine(event.id, why);
  if (!believed && pause.lastRunWorked) return failedAtOnce(event, why, deps);
  queue.noteFailure(event.id, { strike: false });
  if (believed) return;
  // With no success since its last failure, a usage limit may be back, so this is no strike.
  pause.runFailedAtOnce(event.id, why);
  tryLater(event, LONGEST_PAUSE_MS, why, deps);
}

/**
 * Counts a failure that may be the event's own fault. After too many the event is given up, unless
 * every run is failing or it came less than `patienceMs` ago. Returns its strikes if it still waits.
 */
export function strike(
  event: PapayaEvent,
  why: string,
  { clock, ledger: { queue }, pause, say }: RecordDependencies,
  patienceMs = 0,
): number | undefined {
  queue.noteFailure(event.id, { strike: true });
  const entry = queue.entry(event.id);
  if (!entry) return undefined;
  const { strikes, receivedAt } = entry;
  if (strikes < MAX_STRIKES || pause.reason || clock.now() < receivedAt + patienceMs) {
    return strikes;
  }
  queue.remove(event.id);
  pause.forget(event.id);
  say("warning", `${about(event, `given up after ${strikes} failures`)} (${oneLine(why, 300)})`);
  return undefined;
}

function tryLater({ id }: PapayaEvent, ms: number, why: string, deps: RecordDependencies): void {
  deps.ledger.queue.defer(id, deps.clock.now() + ms);
  deps.say("info", `event=${id} will be tried again in ${duration(ms)}: ${oneLine(why, 300)}`);
}
