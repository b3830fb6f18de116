/**
 * Writes the end of a run into the queue, and says it.
 *
 * @module
 */

import { duration, oneLine } from "../lib/text.ts";
import type { PapayaEvent } from "../papaya/events.ts";
import type { Parts } from "./parts.ts";
import type { Pause } from "./pause.ts";
import { MAX_STRIKES, retryDelayMs, type Settlement } from "./settlement.ts";
import { about } from "./triage.ts";

type RecordParts = Pick<Parts, "clock" | "ledger" | "say">;

export function recordSettlement(
  event: PapayaEvent,
  { outcome, detail, event: fate }: Settlement,
  durationMs: number,
  parts: RecordParts & { pause: Pause },
): void {
  const { ledger: { queue }, pause, say } = parts;
  const why = detail && outcome !== "succeeded" ? ` (${oneLine(detail, 300)})` : "";
  if (outcome === "declined") say("info", `harness declined ${event.subject}${why}`);
  else {
    const tone = outcome === "succeeded" ? "good" : "warning";
    say(tone, about(event, `${outcome} after ${duration(durationMs)}`) + why);
  }

  if (fate === "done") {
    queue.remove(event.id);
    if (outcome === "succeeded") pause.runWorked();
  } else if (fate === "struck") {
    strike(event, detail, parts);
    pause.runFailedAtOnce(event.id, detail);
  } else if (fate === "unlucky") {
    queue.noteFailure(event.id, { strike: false });
    pause.runsCannotWork(detail);
  }
}

/**
 * Counts a failure that may be the event's own fault, and gives the event up after too many.
 * With `atOnce` it does not wait before the next try.
 */
export function strike(
  event: PapayaEvent,
  why: string,
  { clock, ledger: { queue }, say }: RecordParts,
  atOnce = false,
): void {
  queue.noteFailure(event.id, { strike: true });
  const strikes = queue.entry(event.id)?.strikes;
  if (strikes === undefined) return;
  if (strikes >= MAX_STRIKES) {
    queue.remove(event.id);
    say("warning", `${about(event, `given up after ${strikes} failures`)} (${oneLine(why, 300)})`);
  } else if (!atOnce) {
    const wait = retryDelayMs(strikes);
    queue.defer(event.id, clock.now() + wait);
    say("info", `event=${event.id} will be tried again in ${duration(wait)}: ${oneLine(why, 300)}`);
  }
}
