/**
 * Handing what ended sessions left in a repository to the next one, in whichever host.
 *
 * @module
 */

import { apiOf, resolveConnection } from "../../agent/connection.ts";
import type { Checkpoint } from "../../inbox/checkpoints.ts";
import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import type { Clock } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { Conversation } from "../conversation/store.ts";
import { eventKey, hasAnswered, interestsOf } from "../routing/interests.ts";
import { SessionLeases } from "../conversation/leases.ts";
import type { InboxEvent, StoredEvent } from "./items.ts";
import { Session } from "../registry.ts";

export interface Successor {
  inbox: Inbox<StoredEvent>;
  session: Session;
  home: string;
  env: Env;
  clock: Clock;
}

/** Who saved each checkpoint, until a later session has been told of it. */
export function untoldCheckpoints(inbox: Successor["inbox"]): Records<string> {
  return inbox.records("untold checkpoints");
}

export function leftCheckpoints(
  { inbox, session }: Successor,
  ended: readonly Session[],
): Checkpoint[] {
  return inbox.checkpoints.list({ scope: session.entry.repository }).filter((checkpoint) => {
    const author = untoldCheckpoints(inbox).get(checkpoint.id);
    return ended.some(({ id }) => id === author);
  });
}

/** Moves the pending events of `ended` to the successor, and frees their subjects for it. */
export async function adoptEvents(successor: Successor, ended: Session): Promise<void> {
  const { inbox, session, clock } = successor;
  const resumed = session.continues(ended);
  const answered: InboxEvent[] = [];
  const items = inbox.transaction(() => {
    const items = inbox.pending({ recipient: ended.id });
    if (!items.length) return items;
    session.markUsed();
    const interests = interestsOf(ended, clock.now());
    for (const item of items) {
      // It may have been killed before the inbox heard what its own list already says.
      const { id, body, shownAt = interests.get(eventKey(item.id))?.since } = item;
      if (hasAnswered(interests, id, body.keys) || (shownAt && !body.actionable)) {
        inbox.markProcessed(id, "answered");
        answered.push(item);
        continue;
      }
      inbox.update(id, { recipient: session.id, body: { ...body, notBefore: undefined } });
      if (shownAt && resumed) inbox.markShown(id, shownAt);
    }
    return items;
  });

  // A session that was killed still holds its leases, perhaps through another host's connection.
  const { agentId: agent, connectionId, harness, cwd, conversation: id } = ended.entry;
  const conversation = new Conversation({ home: successor.home, id: connectionId }, id ?? ended.id);
  const { leases: held = {}, returning = [] } = conversation.read() ?? {};
  const subjects = new Set(items.flatMap(({ topic }) => topic && held[topic] ? topic : []));
  if (!subjects.size && !returning.length) return;
  const connection = resolveConnection({ env: successor.env, cwd }, { agent, harness });
  const leases = new SessionLeases(conversation, apiOf(connection), clock);
  for (const subject of subjects) {
    await leases.finish(subject, answered.map(({ id }) => Number(id)), { giveUp: !resumed });
  }
  await leases.returnAll();
}
