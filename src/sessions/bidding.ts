/**
 * Winning the right to show an event. The lease decides who answers.
 *
 * @module
 */

import { refusalOf } from "../agent/lease.ts";
import { isSameSession, taggedWith } from "../agent/session_id.ts";
import type { Inbox } from "../inbox/inbox.ts";
import type { Clock } from "../lib/clock.ts";
import type { AgentApi } from "../papaya/agent_api.ts";
import type { Conversation } from "./conversation.ts";
import { newHeld } from "./leases.ts";
import { eventIn, type Letter, type LetterBody } from "./letters.ts";
import { isLongWork } from "./wording.ts";

export interface Bidder {
  inbox: Inbox<LetterBody>;
  api: AgentApi;
  conversation: Conversation;
  clock: Clock;
}

/** News of a release ends this wait early. It is for when that news is missed. */
const REBID_MS = 60_000;
const CALL = { timeoutMs: 8000 };

/** Reserves one subject for its `letters`, oldest first, and says whether it was granted. */
export async function bid(bidder: Bidder, letters: readonly Letter[]): Promise<boolean> {
  const { inbox, api, conversation, clock } = bidder;
  const events = letters.map(eventIn);
  const subject = events[0]!.subject!;
  const { leases, reservationId } = conversation.read() ?? await conversation.update(() => {});
  let sessionId = leases[subject]?.sessionId ?? taggedWith(reservationId, events[0]!.id);
  const askedAt = clock.now();
  let answer = await api.reserve({ subject, sessionId }, CALL);
  // We may hold it unawares: from the model's shell, or by a bid whose answer never came.
  if (!answer.granted && isSameSession(answer.conflict.holderSession, reservationId)) {
    sessionId = answer.conflict.holderSession;
    answer = await api.reserve({ subject, sessionId }, CALL);
  }

  if (answer.granted) {
    const { ttlSeconds } = answer;
    await conversation.update((state) => {
      const held = state.leases[subject] ??= newHeld(sessionId, ttlSeconds, askedAt);
      held.renewedAt = askedAt;
      held.open = [...new Set([...held.open, ...events.map(({ id }) => id)])];
      held.kept ||= sessionId === reservationId || events.some(isLongWork);
    });
    return true;
  }
  const race = refusalOf(answer.conflict) === "race";
  inbox.transaction(() => {
    // As they are now: the stream may have told of them while we were asking.
    for (const { id, body } of letters.flatMap(({ id }) => inbox.get(id) ?? [])) {
      if (!race) inbox.markProcessed(id, "handled elsewhere");
      else {
        const releasedMeanwhile = (body.releasedAt ?? 0) >= askedAt;
        const notBefore = releasedMeanwhile ? undefined : askedAt + REBID_MS;
        inbox.update(id, { body: { ...body, notBefore } });
      }
    }
  });
  return false;
}
