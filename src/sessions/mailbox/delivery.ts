/**
 * Choosing what to show the model next.
 *
 * Showing an event is not finishing it. It is marked shown only once its text is out, and stays
 * pending until the session answers or says that it is done.
 *
 * @module
 */

import { lock } from "../../lib/lock.ts";
import { counted } from "../../lib/text.ts";
import { eventKey, noteInterest } from "../routing/interests.ts";
import { bidFor } from "./bidding.ts";
import type { MailboxDependencies } from "./dependencies.ts";
import type { InboxEvent } from "./items.ts";
import { checkpointText, EVENTS_FOOTER, eventText, fitting, ROOM } from "./wording.ts";

/** Text for the model. Until `settle` is called, nothing else is shown to this session. */
export interface Delivery {
  readonly text: string;
  readonly items: readonly InboxEvent[];
  /** Says whether the text got out. If it did not, it will be offered again. */
  settle(sent: boolean): void;
}

export interface TakeOptions {
  /** @default 20 */
  limit?: number;
  /** In characters. @default 9000 */
  room?: number;
  /** Include what was shown before and is still pending. */
  again?: boolean;
  /** How many of those to pass over. */
  offset?: number;
  /** Leave inherited checkpoints for a reader that can show them. */
  eventsOnly?: boolean;
}

const MOST_COUNTED = 100;

export function hasNews(deps: MailboxDependencies, { again, eventsOnly }: TakeOptions): boolean {
  return ready(deps, { again, limit: 1 }).length > 0 ||
    (!eventsOnly && deps.checkpoints.untold().length > 0);
}

/** What there is to show now, if anything. Rejects if that is nothing because a bid failed. */
export async function take(
  deps: MailboxDependencies,
  options: TakeOptions,
): Promise<Delivery | undefined> {
  const { inbox, session, clock } = deps;
  const { limit = 20, room = ROOM, again, eventsOnly } = options;
  if (!hasNews(deps, options)) return undefined;
  using held = new DisposableStack();
  held.use(await lock(session.file("showing"), { timeoutMs: 10_000, clock }));

  const checkpoints = fitting(
    eventsOnly ? [] : deps.checkpoints.untold(),
    checkpointText,
    room / 2,
  );
  const left = room - EVENTS_FOOTER.length - checkpoints.map(checkpointText).join("").length;
  const tried = new Set<string>();
  let items: InboxEvent[] = [];
  while (!items.length) {
    const batch = fitting(ready(deps, { ...options, limit }, tried), eventText, left - 200);
    if (!batch.length) break;
    for (const { id } of batch) tried.add(id);
    items = await bidFor(deps, batch);
  }
  if (!items.length && !checkpoints.length) return undefined;

  const more = ready(deps, { limit: MOST_COUNTED }, tried).length;
  const offset = (options.offset ?? 0) + items.filter(({ shownAt }) => shownAt).length;
  const morePending = !more && again && ready(deps, { ...options, limit: 1 }, tried).length;
  const parts = [
    ...checkpoints.length ? ["An earlier session here left unfinished work."] : [],
    ...checkpoints.map(checkpointText),
    ...items.map(eventText),
    ...items.length ? [EVENTS_FOOTER] : [],
    ...more
      ? [
        `${
          more < MOST_COUNTED ? counted(more, "more event") : "Many more events"
        } to come: call papaya_inbox.`,
      ]
      : [],
    ...morePending ? [`More are pending: call papaya_inbox with offset ${offset}.`] : [],
  ];
  const showing = held.move();
  const shownAt = clock.now();
  const settle = (sent: boolean): void => {
    using _showing = showing;
    if (!sent) return;
    noteInterest(session, "shown", items.map(({ id }) => eventKey(id)), shownAt);
    inbox.transaction(() => {
      for (const { id } of items) inbox.markShown(id, shownAt);
      deps.checkpoints.markTold(checkpoints);
    });
    if (checkpoints.length && !deps.checkpoints.untold().length) session.mark("inherited");
  };
  return { text: parts.join("\n\n"), items, settle };
}

/** Those that may be bid for, new ones first. */
function ready(
  { inbox, subjects, session, clock }: MailboxDependencies,
  { again, offset = 0, limit }: TakeOptions & { limit: number },
  except?: ReadonlySet<string>,
): InboxEvent[] {
  const filter = {
    recipient: session.id,
    exceptTopics: subjects.deferred(),
    limit: Math.min(limit + 1, 50),
  };
  const found: InboxEvent[] = [];
  for (const shown of again ? [false, true] : [false]) {
    for (let after = 0, skip = shown ? offset : 0; found.length < limit; skip = 0) {
      const page = inbox.pending({ ...filter, shown, after, offset: skip });
      if (!page.length) break;
      found.push(
        ...page.filter(({ id, body }) => !except?.has(id) && (body.notBefore ?? 0) <= clock.now()),
      );
      after = page.at(-1)!.sequence;
    }
  }
  return found.slice(0, limit);
}
