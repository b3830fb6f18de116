/**
 * What the end of somebody's lease means for the events that wait here.
 *
 * @module
 */

import { eventIdIn } from "./ids.ts";
import type { LeaseNotice } from "../../papaya/events.ts";

export type NoticeEffect =
  /** A person took the subject away: nothing that came before is to be run. */
  | { drop: "subject" }
  | { drop?: number; rebid?: number };

/** `head` is the event whose turn it is on the notice's subject. */
export function effectOf(
  { reason, holderSession }: LeaseNotice,
  head: { id: number; lostTo: string | null },
): NoticeEffect {
  if (reason === undefined) return {};
  if (reason === "human") return { drop: "subject" };
  const lostToThem = head.lostTo !== null &&
    (!head.lostTo || !holderSession || head.lostTo === holderSession);
  // A holder that names no event is taken to have done the one that lost to it, and no other.
  const finished = reason === "holder"
    ? eventIdIn(holderSession) ?? (lostToThem ? head.id : undefined)
    : undefined;
  return { drop: finished, rebid: lostToThem && finished !== head.id ? head.id : undefined };
}
