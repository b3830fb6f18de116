/**
 * Events as the inbox keeps them, and what each page of the stream does to it.
 *
 * Any process may apply a page. The read position moves in the same transaction, so an event is
 * routed once however often it is fetched, and a crash loses none.
 *
 * @module
 */

import { join } from "pathe";
import type { Connection } from "../../agent/connection.ts";
import { playFor } from "../../agent/playbook.ts";
import { eventIdIn, isInteractive } from "../../agent/leases/ids.ts";
import { logHook } from "../../home/hook_log.ts";
import { Inbox, type Item } from "../../inbox/inbox.ts";
import type { Clock } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { clip, fileSafe } from "../../lib/text.ts";
import type { EventPage } from "../../papaya/agent_api.ts";
import {
  eventOf,
  type LeaseNotice,
  leaseNoticeOf,
  type PapayaEvent,
  triggerTextOf,
} from "../../papaya/events.ts";
import { Conversation, sessionsFolder } from "../conversation/store.ts";
import { eventKeys } from "../routing/keys.ts";
import { Session, type SessionEntry } from "../registry.ts";
import { type Candidate, candidateOf, type Route, routeOf } from "../routing/routing.ts";

export interface StoredEvent {
  readonly envelope: Record<string, unknown>;
  readonly keys: readonly string[];
  readonly route: Route["route"];
  /** Whether it calls for an answer, and so for a lease. */
  readonly actionable: boolean;
  readonly guidance: string;
  /** No bid is made before this time. */
  readonly notBefore?: number;
  /** When we last heard that its subject was free. */
  readonly releasedAt?: number;
  /** A listener that took the subject without saying for which event. */
  readonly takenBy?: string;
}

export type InboxEvent = Item<StoredEvent>;

interface Position {
  readonly cursor: number | undefined;
  readonly readAt: number;
}

const MOST_PENDING = 10_000;
const LARGEST_ENVELOPE = 65_536;

export function eventIn({ body }: InboxEvent): PapayaEvent {
  return eventOf(body.envelope)!;
}

/** One agent's inbox on this machine, whatever the connection or host. */
export function openInbox(home: string, agentId: string, clock: Clock): Inbox<StoredEvent> {
  const folder = join(sessionsFolder(home), "inbox", fileSafe(agentId));
  return new Inbox(folder, { shared: true, mostPending: MOST_PENDING, clock });
}

export class EventRouter {
  readonly #inbox: Inbox<StoredEvent>;
  readonly #connection: Connection;
  readonly #clock: Clock;

  constructor(inbox: Inbox<StoredEvent>, connection: Connection, clock: Clock) {
    this.#inbox = inbox;
    this.#connection = connection;
    this.#clock = clock;
  }

  /** How far this connection's stream has been read, and when. */
  position(): Position | undefined {
    return this.#inbox.records<Position>("positions").get(this.#connection.id);
  }

  apply(page: EventPage, playbook: Readonly<Record<string, unknown>>, now: number): void {
    const { home, id, agent } = this.#connection;
    let known: Candidate[] | undefined;
    const candidates = (): Candidate[] =>
      known ??= Session.all(home).filter(({ entry }) => entry.agentId === agent.id)
        .map((session) => candidateOf(session, now));

    this.#inbox.transaction(() => {
      const { cursor = -Infinity, readAt = 0 } = this.position() ?? {};
      for (const event of page.events.filter((each) => each.id > cursor)) {
        const notice = leaseNoticeOf(event);
        // Ages are by the server's clock, which ours may differ from.
        const age = event.occurredAt === undefined
          ? 0
          : (page.serverTime ?? now) - event.occurredAt;
        if (notice) this.#heed(notice, event.id);
        else this.#route(event, playFor(event, playbook), now - age, candidates);
      }
      const reached = Math.max(cursor, page.position ?? -Infinity);
      // Most reads find nothing new, and need not wait for the disk.
      if (reached === cursor && now - readAt < 5000) return;
      const position = { cursor: Number.isFinite(reached) ? reached : undefined, readAt: now };
      this.#inbox.records<Position>("positions").set(id, position);
    });
  }

  #route(
    event: PapayaEvent,
    { action, guidance }: ReturnType<typeof playFor>,
    at: number,
    candidates: () => Candidate[],
  ): void {
    if (action === "ignore") return;
    const now = this.#clock.now();
    const load = ({ id: recipient }: SessionEntry): { sameSubject: number; total: number } => ({
      sameSubject: this.#inbox.count({ recipient, topic: event.subject }),
      total: this.#inbox.count({ recipient }),
    });
    const found = routeOf({ event, action, at, now }, candidates(), load);
    if (!found) return;
    const { to, route } = found;
    const body = {
      envelope: boundedEnvelope(event),
      keys: eventKeys(event),
      route,
      actionable: action === "act",
      guidance,
      notBefore: route === "pool" ? at + event.holdOffMs : undefined,
    };
    try {
      const labels = { recipient: to.id, topic: event.subject, scope: to.repository };
      this.#inbox.add({ id: String(event.id), body, ...labels });
    } catch (error) {
      if (!isUserError(error, "inbox_full")) throw error;
      // It was never acked or reserved, so a listener or the hosted agent can still answer it.
      logHook(this.#connection.home, "inbox", `Event ${event.id} was left: ${error.message}`);
    }
  }

  #heed({ subject, holderSession: holder, reason }: LeaseNotice, noticeId: number): void {
    const named = eventIdIn(holder);
    if (reason === "holder" && named !== undefined) {
      this.#inbox.markProcessed(String(named), "answered");
    }
    // A listener that tags nothing, and took the subject after an event came, took it for that.
    const untagged = holder !== undefined && named === undefined && !isInteractive(holder);
    for (const { id, body } of this.#inbox.pending({ topic: subject })) {
      if (Number(id) > noticeId) continue;
      if (reason === undefined) {
        if (untagged) this.#inbox.update(id, { body: { ...body, takenBy: holder } });
      } else if (
        reason === "human" || (reason === "holder" && untagged && body.takenBy === holder)
      ) {
        this.#inbox.markProcessed(id, reason === "human" ? "taken by a person" : "answered");
      } else {
        const freed = { notBefore: undefined, releasedAt: this.#clock.now() };
        this.#inbox.update(id, { body: { ...body, ...freed } });
      }
    }
    if (reason === undefined || reason === "holder" || reason === "declined") return;
    for (const { id, leases } of Conversation.all(this.#connection)) {
      const wasOurs = holder !== undefined && leases[subject]?.sessionId === holder;
      if (wasOurs) new Conversation(this.#connection, id).markCheckDue();
    }
  }
}

/** The model is shown only the start of a text, so a huge payload need not be stored. */
function boundedEnvelope(event: PapayaEvent): Record<string, unknown> {
  if (JSON.stringify(event.envelope).length <= LARGEST_ENVELOPE) return event.envelope;
  const small = (fields: Record<string, unknown>): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(fields).filter(([, value]) => JSON.stringify(value).length <= 1000).slice(
        0,
        30,
      ),
    );
  const text = clip(triggerTextOf(event) ?? "", 8000);
  return { ...small(event.envelope), id: event.id, payload: { ...small(event.payload), text } };
}
