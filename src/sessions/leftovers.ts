/**
 * Handing what ended sessions left in a repository to the next one, in whichever host.
 *
 * @module
 */

import { apiOf, resolveConnection } from "../agent/connection.ts";
import type { Checkpoint } from "../inbox/checkpoints.ts";
import type { Inbox } from "../inbox/inbox.ts";
import type { Clock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { Conversation } from "./conversation.ts";
import { SessionLeases } from "./leases.ts";
import type { Letter, LetterBody } from "./letters.ts";
import { Session } from "./live.ts";

export interface Heir {
  inbox: Inbox<LetterBody>;
  session: Session;
  home: string;
  env: Env;
  clock: Clock;
}

/** Who saved each checkpoint, until a later session has been told of it. */
export function untoldCheckpoints(inbox: Heir["inbox"]): ReturnType<typeof inbox.records<string>> {
  return inbox.records<string>("untold checkpoints");
}

export function leftCheckpoints({ inbox, session, home }: Heir): Checkpoint[] {
  const live = Session.live(home).map(({ id }) => id);
  return inbox.checkpoints.list({ scope: session.entry.repository }).filter(({ id }) => {
    const author = untoldCheckpoints(inbox).get(id);
    return author !== undefined && !live.includes(author);
  });
}

/** Moves the pending events of ended sessions to the heir, and frees their subjects for it. */
export async function adoptLetters(heir: Heir): Promise<void> {
  const { inbox, session, home } = heir;
  const left = inbox.transaction(() => {
    const letters = inbox.pending({ scope: session.entry.repository });
    // Asked after the letters were read, so that a session which has just started counts as live.
    const live = Session.live(home).map(({ id }) => id);
    const orphans = letters.filter(({ recipient }) => !live.includes(recipient!));
    const authors = new Map(Session.all(home).map((each) => [each.id, each]));
    if (orphans.length) session.markUsed();
    for (const { id, body, shownAt, recipient } of orphans) {
      const conversation = authors.get(recipient!)?.entry.conversation;
      const sameModel = conversation !== undefined && conversation === session.entry.conversation;
      if (shownAt && !body.actionable) inbox.markProcessed(id, "needed no answer");
      else inbox.update(id, { recipient: session.id, body: { ...body, notBefore: undefined } });
      if (shownAt && sameModel) inbox.markShown(id);
    }
    return Map.groupBy(orphans, ({ recipient }) => authors.get(recipient!));
  });
  await Promise.all(Array.from(left, ([ended, letters]) => ended && free(heir, ended, letters)));
}

/** A session that was killed still holds its leases, perhaps through another host's connection. */
async function free(heir: Heir, { entry }: Session, letters: readonly Letter[]): Promise<void> {
  const { env, home, clock, session } = heir;
  if (entry.conversation === session.entry.conversation) return;
  const conversation = new Conversation({ home, id: entry.connectionId }, entry.conversation ?? "");
  const held = conversation.read()?.leases ?? {};
  const subjects = new Set(letters.flatMap(({ topic }) => topic && held[topic] ? topic : []));
  if (!subjects.size) return;
  const connection = resolveConnection({ env, cwd: entry.cwd }, {
    agent: entry.agentId,
    harness: entry.harness,
  });
  const leases = new SessionLeases(conversation, apiOf(connection), clock);
  await Promise.all(Array.from(subjects, async (subject) => {
    await leases.giveBack(subject, held[subject]!);
    await leases.letGo(subject);
  }));
}
