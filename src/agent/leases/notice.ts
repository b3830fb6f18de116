/**
 * What the end of somebody's lease means for the events that wait here, in a listener or a session.
 *
 * @module
 */

import type { LeaseNotice } from "../../papaya/events.ts";
import { eventIdIn, isInteractive } from "./ids.ts";

/** What waits on the notice's subject. */
export interface Waiting {
  /** Who outbid us for the first event, or "" if Papaya did not say. */
  readonly lostTo?: string | null;
  /** The id of the notice that the subject was last taken, if events waited here then. */
  readonly reservedAt?: number | null;
}

export interface NoticeEffect {
  /** This event is finished. */
  readonly drop?: number;
  /** So is every event on the subject before this one. */
  readonly dropBefore?: number;
  /** Those that are left may be bid for again, after this long. */
  readonly rebidInMs?: number;
}

/** After its release, a session announces the other events that it answered. A bid would stop it. */
const ANNOUNCING_MS = 5000;

export function effectOf(
  { reason, holderSession = "" }: LeaseNotice,
  waiting: Waiting,
): NoticeEffect {
  if (reason === undefined) return {};
  if (reason === "human") return { dropBefore: Infinity };
  const { lostTo, reservedAt } = waiting;
  const lostToThem = typeof lostTo === "string" &&
    (!lostTo || !holderSession || lostTo === holderSession);
  const bySession = isInteractive(holderSession);
  const announces = bySession && (reason === "holder" || reason === "declined");
  // A bid that lost to someone else waits for that one's notice.
  const mayBid = lostToThem || (announces && typeof lostTo !== "string");
  const rebidInMs = !mayBid ? undefined : announces ? ANNOUNCING_MS : 0;
  if (reason !== "holder") return { rebidInMs };

  const named = eventIdIn(holderSession);
  if (named !== undefined) return { drop: named, rebidInMs };
  // The Python client's listener names no event, and did what had come when it took the subject.
  // A person may take a subject for any reason, and so has finished nothing by that.
  return { dropBefore: bySession ? undefined : reservedAt ?? undefined, rebidInMs };
}
