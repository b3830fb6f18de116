/**
 * What each page of the stream does to the inbox.
 *
 * Any process may apply a page. The read position moves in the same transaction, so an event is
 * routed once however often it is fetched, and a crash loses none.
 *
 * @module
 */

import { eventIdIn, isInteractive } from "../../agent/leases/ids.ts";
import { playFor } from "../../agent/playbook.ts";
import { isUserError } from "../../lib/errors.ts";
import { clip } from "../../lib/text.ts";
import type { EventPage } from "../../papaya/agent_api.ts";
import {
  type LeaseNotice,
  leaseNoticeOf,
  type PapayaEvent,
  triggerTextOf,
} from "../../papaya/events.ts";
import { Conversation } from "../conversation/store.ts";
import type { SessionDependencies } from "../dependencies.ts";
import { Session, type SessionEntry } from "../registry.ts";
import { eventKeys } from "../routing/keys.ts";
import { type Candidate, candidateOf, routeOf } from "../routing/routing.ts";
import type { EventInbox } from "./items.ts";

interface Position {
  readonly cursor: number | undefined;
  readonly readAt: number;
}

const LARGEST_ENVELOPE = 65_536;

export class EventRouter {
  readonly #inbox: EventInbox;
  readonly #deps: SessionDependencies;

  constructor(inbox: EventInbox, deps: SessionDependencies) {
    this.#inbox = inbox;
    this.#deps = deps;
  }

  /** How far this connection's stream has been read, and when. */
  position(): Position | undefined {
    return this.#inbox.records<Position>("positions").get(this.#deps.connection.id);
  }

  apply(page: EventPage, playbook: Readonly<Record<string, unknown>>, now: number): void {
    const { home, id, agent } = this.#deps.connection;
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
        if (notice) this.#applyNotice(notice, event.id);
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
    const now = this.#deps.clock.now();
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
      this.#deps.log(`Event ${event.id} was left: ${error.message}`);
    }
  }

  #applyNotice({ subject, holderSession: holder, reason }: LeaseNotice, noticeId: number): void {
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
        const freed = { notBefore: undefined, releasedAt: this.#deps.clock.now() };
        this.#inbox.update(id, { body: { ...body, ...freed } });
      }
    }
    if (reason === undefined || reason === "holder" || reason === "declined") return;
    for (const { id, leases } of Conversation.all(this.#deps.connection)) {
      const wasOurs = holder !== undefined && leases[subject]?.sessionId === holder;
      if (wasOurs) new Conversation(this.#deps, id).markCheckDue();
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
