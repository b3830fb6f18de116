/**
 * Winning the right to show an event, and giving it back. The lease decides who answers.
 *
 * @module
 */

import { isSameSession, taggedWith } from "../../agent/leases/ids.ts";
import { isFinalRefusal, refusalOf } from "../../agent/leases/keep.ts";
import { UserError } from "../../lib/errors.ts";
import type { Bid } from "../../papaya/agent_api.ts";
import { LEASE_CALL } from "../conversation/leases.ts";
import { newHeld } from "../conversation/state.ts";
import { noteInterest } from "../routing/interests.ts";
import { subjectKeys } from "../routing/keys.ts";
import type { MailboxDependencies } from "./dependencies.ts";
import { eventIn, type InboxEvent } from "./items.ts";
import { isLongWork } from "./wording.ts";

/** The items that need no lease, and those whose lease we now have. */
export async function bidFor(
  deps: MailboxDependencies,
  items: readonly InboxEvent[],
): Promise<InboxEvent[]> {
  const { inbox, session, clock, log } = deps;
  await deps.leases().returnAll().catch(log);
  const outcomes = await Promise.allSettled(
    Array.from(
      bySubject(items),
      async ([subject, group]) => await bid(deps, subject, group) ? group : [],
    ),
  );
  const granted = outcomes.flatMap((each) => each.status === "fulfilled" ? each.value : []);
  // Someone may have answered and let go just before our bid, which only the stream can tell.
  if (granted.length) await deps.stream.catchUp();
  const ours = granted.filter(({ id }) => {
    const item = inbox.get(id);
    return item && item.processedAt === undefined;
  });
  await releaseFor(deps, granted.filter((item) => !ours.includes(item)));
  const offered = ours.filter(({ body }) => body.route === "pool");
  noteInterest(
    session,
    "reserved",
    offered.flatMap(({ topic }) => subjectKeys(topic)),
    clock.now(),
  );
  // Read again, since a bid may have found that an item needs no answer from us.
  const won = items.flatMap(({ id }) => inbox.get(id) ?? []).filter(({ id, body, processedAt }) =>
    !processedAt && (!body.actionable || ours.some((item) => item.id === id))
  );
  // Trouble with one subject keeps no other back.
  for (const { reason } of outcomes.filter((each) => each.status === "rejected")) {
    if (!won.length && !isFinalRefusal(reason)) throw reason;
    log(reason);
  }
  return won;
}

/** Never rejects: a release that fails is tried again later. */
export async function releaseFor(
  deps: MailboxDependencies,
  answered: readonly InboxEvent[],
): Promise<void> {
  if (!answered.length) return;
  const events = answered.map(({ id }) => Number(id));
  await deps.leases().finish(bySubject(answered).keys(), events).catch(deps.log);
}

/** The items that need a lease. */
function bySubject(items: readonly InboxEvent[]): Map<string, InboxEvent[]> {
  return Map.groupBy(items.filter(({ body }) => body.actionable), ({ topic }) => topic!);
}

/** Says whether `subject` was granted for its `items`, which are oldest first. */
async function bid(
  deps: MailboxDependencies,
  subject: string,
  items: readonly InboxEvent[],
): Promise<boolean> {
  const { inbox, subjects, clock } = deps;
  const { conversation } = deps.leases();
  const events = items.map(eventIn);
  const { leases, returning, reservationId } = await conversation.state();
  // Our own release, if it is still to be made, would end the lease that we are about to take.
  if (returning.some((entry) => entry.subject === subject)) {
    throw new UserError(`Papaya has not yet taken back this session's last lease on ${subject}.`, {
      hint: "Try again in a moment.",
    });
  }
  let sessionId = leases[subject]?.sessionId ?? taggedWith(reservationId, events[0]!.id);
  const askedAt = clock.now();
  const reserve = (): Promise<Bid> =>
    deps.apiOf(deps.connection).reserve({ subject, sessionId }, LEASE_CALL).catch((error) => {
      if (isFinalRefusal(error)) subjects.bidFailed(subject, askedAt);
      throw error;
    });
  let answer = await reserve();
  // We may hold it unawares: from the model's shell, or by a bid whose answer never came.
  if (!answer.granted && isSameSession(answer.conflict.holderSession, reservationId)) {
    sessionId = answer.conflict.holderSession;
    answer = await reserve();
  }

  if (answer.granted) {
    const open = events.map(({ id }) => id);
    const kept = sessionId === reservationId || events.some(isLongWork);
    const held = { ...newHeld(sessionId, answer.ttlSeconds, askedAt), open, kept };
    await conversation.apply({ type: "reserved", subject, held });
  } else if (refusalOf(answer.conflict) === "race") {
    subjects.bidFailed(subject, askedAt, answer.conflict.holderSession);
  } else {
    const hosted = refusalOf(answer.conflict) === "handled_in_papaya";
    inbox.transaction(() => {
      for (const { id, body } of items) {
        // Whoever answers a reply, the session that asked should hear it.
        if (hosted && body.route === "origin") {
          inbox.update(id, { body: { ...body, actionable: false, hosted } });
        } else inbox.markProcessed(id, "handled elsewhere");
      }
    });
  }
  return answer.granted;
}
