/**
 * Reasons to put off an event whose turn has come.
 *
 * @module
 */

import type { PapayaEvent } from "../../../papaya/events.ts";
import type { Entry } from "../../ledger/queue.ts";
import type { EventDependencies } from "./dependencies.ts";

/** Two agents that answer each other would otherwise never stop. */
const RUNS_PER_HOUR = 30;
const HOUR_MS = 3_600_000;
/** How long a live session has to take an event before the listener does. */
export const SESSION_PATIENCE_MS = 120_000;
const SESSION_RECHECK_MS = 2000;

export function whyWait(
  event: PapayaEvent,
  entry: Entry,
  { clock, ledger, sessionClaim }: Pick<EventDependencies, "clock" | "ledger" | "sessionClaim">,
): { until: number; why?: "rate" | "live_session" } | undefined {
  const now = clock.now();
  const until = (ledger.history.nthLatestStart(entry.subject, RUNS_PER_HOUR) ?? -Infinity) +
    HOUR_MS;
  if (until > now) return { until, why: "rate" };
  const fresh = !entry.leaseId && now < entry.receivedAt + SESSION_PATIENCE_MS;
  if (fresh && sessionClaim?.(event) === "expected") {
    const firstTime = entry.dueAt <= entry.receivedAt + event.holdOffMs;
    return { until: now + SESSION_RECHECK_MS, why: firstTime ? "live_session" : undefined };
  }
  return undefined;
}
