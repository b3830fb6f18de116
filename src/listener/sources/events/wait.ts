/**
 * Reasons to put off an event whose turn has come.
 *
 * @module
 */

import { duration } from "../../../lib/text.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { Entry } from "../../ledger/queue.ts";
import type { Dependencies } from "../../dependencies.ts";

/** Two agents that answer each other would otherwise never stop. */
const RUNS_PER_HOUR = 30;
const HOUR_MS = 3_600_000;
/** How long a live session has to take an event before the listener does. */
export const SESSION_PATIENCE_MS = 120_000;
const SESSION_RECHECK_MS = 2000;

export function whyWait(
  event: PapayaEvent,
  entry: Entry,
  { clock, ledger, sessionClaim }: Pick<Dependencies, "clock" | "ledger" | "sessionClaim">,
): { until: number; reason?: string } | undefined {
  const now = clock.now();
  const until = (ledger.history.nthLatestStart(entry.subject, RUNS_PER_HOUR) ?? -Infinity) +
    HOUR_MS;
  if (until > now) {
    const why = `its subject ran ${RUNS_PER_HOUR} times in an hour`;
    return { until, reason: `waits ${duration(until - now)} (${why})` };
  }
  if (now < entry.receivedAt + SESSION_PATIENCE_MS && sessionClaim?.(event) === "expected") {
    const firstTime = entry.dueAt <= entry.receivedAt + event.holdOffMs;
    const reason = firstTime ? "left to a live session for now" : undefined;
    return { until: now + SESSION_RECHECK_MS, reason };
  }
  return undefined;
}
