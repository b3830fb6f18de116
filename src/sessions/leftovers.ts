/**
 * Handing what ended sessions left in a repository to the next one, in whichever host.
 *
 * @module
 */

import { apiOf, resolveConnection } from "../agent/connection.ts";
import type { Checkpoint } from "../inbox/checkpoints.ts";
import type { Inbox } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import type { Clock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { Conversation } from "./conversation.ts";
import { eventKey, hasAnswered, interestsOf } from "./interests.ts";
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
export function untoldCheckpoints(inbox: Heir["inbox"]): Records<string> {
  return inbox.records("untold checkpoints");
}

export function leftCheckpoints({ inbox, session }: Heir, ended: readonly Session[]): Checkpoint[] {
  return inbox.checkpoints.list({ scope: session.entry.repository }).filter((checkpoint) => {
    const author = untoldCheckpoints(inbox).get(checkpoint.id);
    return ended.some(({ id }) => id === author);
  });
}

/** Moves the pending events of `ended` to the heir, and frees their subjects for it. */
export async function adoptLetters(heir: Heir, ended: Session): Promise<void> {
  const { inbox, session, clock } = heir;
  const resumed = session.continues(ended);
  const answered: Letter[] = [];
  const letters = inbox.transaction(() => {
    const letters = inbox.pending({ recipient: ended.id });
    if (!letters.length) return letters;
    session.markUsed();
    const interests = interestsOf(ended, clock.now());
    for (const letter of letters) {
      // It may have been killed before the inbox heard what its own list already says.
      const { id, body, shownAt = interests.get(eventKey(letter.id))?.since } = letter;
      if (hasAnswered(interests, id, body.keys) || (shownAt && !body.actionable)) {
        inbox.markProcessed(id, "answered");
        answered.push(letter);
        continue;
      }
      inbox.update(id, { recipient: session.id, body: { ...body, notBefore: undefined } });
      if (shownAt && resumed) inbox.markShown(id, shownAt);
    }
    return letters;
  });

  // A session that was killed still holds its leases, perhaps through another host's connection.
  const { agentId: agent, connectionId, harness, cwd, conversation: id } = ended.entry;
  const conversation = new Conversation({ home: heir.home, id: connectionId }, id ?? ended.id);
  const { leases: held = {}, returning = [] } = conversation.read() ?? {};
  const subjects = new Set(letters.flatMap(({ topic }) => topic && held[topic] ? topic : []));
  if (!subjects.size && !returning.length) return;
  const connection = resolveConnection({ env: heir.env, cwd }, { agent, harness });
  const leases = new SessionLeases(conversation, apiOf(connection), clock);
  for (const subject of subjects) {
    await leases.finish(subject, answered.map(({ id }) => Number(id)), { giveUp: !resumed });
  }
  await leases.returnAll();
}
