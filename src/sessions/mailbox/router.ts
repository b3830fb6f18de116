/**
 * What each page of the stream does to the inbox.
 *
 * Any process may apply a page. The read position moves in the same transaction, so an event is
 * routed once however often it is fetched, and a crash loses none.
 *
 * @module
 */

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
import type { SessionEntry } from "../registry.ts";
import { Candidates } from "../routing/candidates.ts";
import { eventKeys } from "../routing/keys.ts";
import { type Arrival, type Candidate, routeOf } from "../routing/routing.ts";
import type { EventInbox } from "./items.ts";
import type { Subjects } from "./subjects.ts";

interface Position {
  readonly cursor: number | undefined;
  readonly readAt: number;
}

/** How many events a session has, in all and on a subject: counted once for each page. */
type Loads = Map<string, number>;

const LARGEST_ENVELOPE = 65_536;

export class EventRouter {
  readonly #inbox: EventInbox;
  readonly #deps: SessionDependencies;
  readonly #subjects: Subjects;
  readonly #candidates: Candidates;

  constructor(inbox: EventInbox, subjects: Subjects, deps: SessionDependencies) {
    this.#inbox = inbox;
    this.#subjects = subjects;
    this.#deps = deps;
    this.#candidates = new Candidates(deps.connection.home, deps.connection.agent.id);
  }

  /** How far this connection's stream has been read, and when. */
  position(): Position | undefined {
    return this.#inbox.records<Position>("positions").get(this.#deps.connection.id);
  }

  apply(page: EventPage, playbook: Readonly<Record<string, unknown>>, now: number): void {
    const { connection: { id }, log } = this.#deps;
    this.#inbox.assertPresent();
    for (const { id, reason } of page.unusable) log(`Event ${id} was passed over: it ${reason}.`);
    let recent: Candidate[] | undefined;
    const loads: Loads = new Map();

    this.#inbox.transaction(() => {
      const { cursor = -Infinity, readAt = 0 } = this.position() ?? {};
      for (const event of page.events.filter((each) => each.id > cursor)) {
        const notice = leaseNoticeOf(event);
        if (notice) {
          this.#applyNotice(notice, event.id);
          continue;
        }
        // Ages are by the server's clock, which ours may differ from.
        const age = event.occurredAt === undefined
          ? 0
          : (page.serverTime ?? now) - event.occurredAt;
        const arrival = { ...playFor(event, playbook), event, at: now - age, now };
        if (arrival.action !== "ignore") {
          this.#route(arrival, recent ??= this.#candidates.recent(now), loads);
        }
      }
      const reached = Math.max(cursor, page.position ?? -Infinity);
      // Most reads find nothing new, and need not wait for the disk.
      if (reached === cursor && now - readAt < 5000) return;
      const position = { cursor: Number.isFinite(reached) ? reached : undefined, readAt: now };
      this.#inbox.records<Position>("positions").set(id, position);
    });
  }

  #route(arrival: Arrival & { guidance: string }, recent: Candidate[], loads: Loads): void {
    const { event, action, guidance, at, now } = arrival;
    const keys = eventKeys(event);
    const count = (recipient: string, topic?: string, added = 0): number => {
      const key = JSON.stringify([recipient, topic]);
      if (added && !loads.has(key)) return 0;
      loads.set(key, (loads.get(key) ?? this.#inbox.count({ recipient, topic })) + added);
      return loads.get(key)!;
    };
    const load = ({ id }: SessionEntry): { sameSubject: number; total: number } => ({
      sameSubject: count(id, event.subject ?? ""),
      total: count(id),
    });
    const found = routeOf(arrival, recent, load) ??
      routeOf(arrival, this.#candidates.archived(keys, now), load);
    if (!found) return;
    const { to, route } = found;
    const body = {
      envelope: boundedEnvelope(event),
      keys,
      route,
      actionable: action === "act",
      guidance,
      notBefore: route === "pool" ? at + event.holdOffMs : undefined,
    };
    try {
      const labels = { recipient: to.id, topic: event.subject, scope: to.repository };
      this.#inbox.add({ id: String(event.id), body, ...labels });
      for (const topic of [event.subject ?? "", undefined]) count(to.id, topic, 1);
    } catch (error) {
      if (!isUserError(error, "inbox_full")) throw error;
      // It was never acked or reserved, so a listener or the hosted agent can still answer it.
      this.#deps.log(`Event ${event.id} was left: ${error.message}`);
    }
  }

  #applyNotice(notice: LeaseNotice, noticeId: number): void {
    this.#subjects.apply(notice, noticeId);
    const { subject, holderSession: holder, reason } = notice;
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
