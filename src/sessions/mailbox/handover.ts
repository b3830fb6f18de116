/**
 * Handing what ended sessions left in a repository to the next one, in whichever host.
 *
 * @module
 */

import { resolveConnection } from "../../agent/connection.ts";
import { eventIdIn } from "../../agent/leases/ids.ts";
import { SessionLeases } from "../conversation/leases.ts";
import { Conversation } from "../conversation/store.ts";
import type { Session } from "../registry.ts";
import { eventKey, hasAnswered, interestsOf } from "../routing/interests.ts";
import type { MailboxDependencies } from "./dependencies.ts";

/**
 * Takes over from ended sessions, replies that came after their end included. At its start, a
 * resumed conversation takes only what was its own.
 */
export async function inherit(deps: MailboxDependencies, { atStart = false } = {}): Promise<void> {
  const { session, log } = deps;
  // Asking is what makes the session find out which conversation it serves.
  deps.leases();
  const all = session.predecessors();
  const own = all.filter((other) => session.continues(other));
  const ended = atStart && own.length ? own : all;
  if (!ended.length) return;
  deps.checkpoints.inheritFrom(ended.filter((other) => !own.includes(other)));
  await deps.stream.catchUp().catch(log);
  for (const other of ended) await adoptEvents(deps, other).catch(log);
}

/** Moves the pending events of `ended` to this session, and their leases with them. */
async function adoptEvents(deps: MailboxDependencies, ended: Session): Promise<void> {
  const { inbox, session, clock, env } = deps;
  const resumed = session.continues(ended);
  const answered: number[] = [];
  const items = inbox.transaction(() => {
    const items = inbox.pending({ recipient: ended.id });
    if (!items.length) return items;
    session.mark("used");
    const interests = interestsOf(ended, clock.now());
    for (const item of items) {
      // It may have been killed before the inbox heard what its own list already says.
      const { id, body, shownAt = interests.get(eventKey(item.id))?.since } = item;
      if (hasAnswered(interests, id, body.keys) || (shownAt && !body.actionable)) {
        inbox.markProcessed(id, "answered");
        answered.push(Number(id));
        continue;
      }
      inbox.update(id, { recipient: session.id, body: { ...body, notBefore: undefined } });
      if (item.topic) deps.subjects.bidNow(item.topic);
      if (shownAt && resumed) inbox.markShown(id, shownAt);
    }
    return items;
  });

  // A session that was killed still holds its leases, perhaps through another host's connection.
  const { agentId: agent, connectionId, harness, cwd, conversation: id = ended.id } = ended.entry;
  const owner = { home: deps.connection.home, id: connectionId };
  const { leases = {}, returning = [] } =
    new Conversation({ connection: owner, clock }, id).read() ?? {};
  const subjects = new Set(items.flatMap(({ topic }) => topic && leases[topic] ? topic : []));
  if (!subjects.size && !returning.length) return;
  const connection = connectionId === deps.connection.id
    ? deps.connection
    : resolveConnection({ env, cwd }, { agent, harness });
  if (connection.id !== connectionId) return;
  const theirs = new SessionLeases({ ...deps, connection }, id);
  await theirs.finish(subjects, answered);
  for (const subject of resumed ? [] : subjects) {
    await passOn(deps, theirs, subject, connection === deps.connection);
  }
  await theirs.returnAll();
}

/** Never by a decline, which would give the work to the hosted agent. */
async function passOn(
  { inbox, clock, leases }: MailboxDependencies,
  { conversation }: SessionLeases,
  subject: string,
  sameConnection: boolean,
): Promise<void> {
  const held = conversation.read()?.leases[subject];
  if (!held) return;
  if (sameConnection && clock.now() < held.renewedAt + (held.ttlSeconds ?? 0) * 1000) {
    await leases().conversation.apply({
      type: "reserved",
      subject,
      held: { ...held, kept: false },
    });
    return void await conversation.apply({ type: "forgotten", subject });
  }
  // Another connection's lease can only be released, and the news of that must not finish it here.
  const named = inbox.get(String(eventIdIn(held.sessionId)));
  if (named) inbox.update(named.id, { body: { ...named.body, passedOnBy: held.sessionId } });
  await conversation.apply({ type: "forgotten", subject }, {
    type: "to_return",
    subject,
    held: { ...held, open: [] },
  });
}
