/**
 * Winning the right to show an event. The lease decides who answers.
 *
 * @module
 */

import { refusalOf } from "../../agent/leases/keep.ts";
import { isSameSession, taggedWith } from "../../agent/leases/ids.ts";
import type { Inbox } from "../../inbox/inbox.ts";
import type { Clock } from "../../lib/clock.ts";
import type { AgentApi } from "../../papaya/agent_api.ts";
import type { Conversation } from "../conversation/store.ts";
import { isRefusal, LEASE_CALL, newHeld } from "../conversation/leases.ts";
import { eventIn, type InboxEvent, type StoredEvent } from "./items.ts";
import { isLongWork } from "./wording.ts";

export interface Bidder {
  inbox: Inbox<StoredEvent>;
  api: AgentApi;
  conversation: Conversation;
  clock: Clock;
}

/** News of a release ends this wait early. It is for when that news is missed. */
const REBID_MS = 60_000;

/**
 * Reserves one subject for its `items`, oldest first, and says whether it was granted. If Papaya
 * refuses even to consider it, the items are put off before that is thrown.
 */
export async function bid(bidder: Bidder, items: readonly InboxEvent[]): Promise<boolean> {
  const { inbox, api, conversation, clock } = bidder;
  const events = items.map(eventIn);
  const subject = events[0]!.subject!;
  const { leases, reservationId } = await conversation.state();
  let sessionId = leases[subject]?.sessionId ?? taggedWith(reservationId, events[0]!.id);
  const askedAt = clock.now();
  const reserve = (): ReturnType<AgentApi["reserve"]> =>
    api.reserve({ subject, sessionId }, LEASE_CALL).catch((error) => {
      if (isRefusal(error)) putOff(inbox, items, askedAt);
      throw error;
    });
  let answer = await reserve();
  // We may hold it unawares: from the model's shell, or by a bid whose answer never came.
  if (!answer.granted && isSameSession(answer.conflict.holderSession, reservationId)) {
    sessionId = answer.conflict.holderSession;
    answer = await reserve();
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
  if (refusalOf(answer.conflict) === "race") putOff(inbox, items, askedAt);
  else {
    inbox.transaction(() => {
      for (const { id } of items) inbox.markProcessed(id, "handled elsewhere");
    });
  }
  return false;
}

function putOff(inbox: Bidder["inbox"], items: readonly InboxEvent[], askedAt: number): void {
  inbox.transaction(() => {
    // As they are now: the stream may have told of them while we were asking.
    for (const { id, body } of items.flatMap(({ id }) => inbox.get(id) ?? [])) {
      const releasedMeanwhile = (body.releasedAt ?? 0) >= askedAt;
      const notBefore = releasedMeanwhile ? undefined : askedAt + REBID_MS;
      inbox.update(id, { body: { ...body, notBefore } });
    }
  });
}
