/**
 * The leases of a conversation: renewing them, noticing their loss, and giving them back.
 *
 * What was held is remembered, since the server simply stops listing a lease that has ended.
 *
 * @module
 */

import { renew } from "../agent/lease.ts";
import { eventIdIn, taggedWith } from "../agent/session_id.ts";
import type { Clock } from "../lib/clock.ts";
import { oneLine } from "../lib/text.ts";
import type { AgentApi } from "../papaya/agent_api.ts";
import type { CallOptions } from "../papaya/http.ts";
import type { Conversation, ConversationState, Held } from "./conversation.ts";

/** How often to ask about leases that were taken behind our back, as from the model's shell. */
const CHECK_EVERY_MS = 180_000;
const CALL: CallOptions = { timeoutMs: 8000 };
const ENDED = "a person released it, or it expired";

export function newHeld(sessionId: string, ttlSeconds: number | undefined, at: number): Held {
  return { sessionId, ttlSeconds, renewedAt: at, kept: false, open: [], finished: [] };
}

export function isRenewalDue({ renewedAt, ttlSeconds }: Held, now: number): boolean {
  return now - renewedAt >= (ttlSeconds ? ttlSeconds * 1000 / 3 : 0);
}

export class SessionLeases {
  readonly conversation: Conversation;
  readonly #api: AgentApi;
  readonly #clock: Clock;
  #checking: Promise<void> | undefined;

  constructor(conversation: Conversation, api: AgentApi, clock: Clock) {
    this.conversation = conversation;
    this.#api = api;
    this.#clock = clock;
  }

  isCheckDue({ leases }: ConversationState): boolean {
    const now = this.#clock.now();
    const checkedAt = this.conversation.checkedAt();
    // A renewal that fell due before the last check has failed, and is retried more calmly.
    return now - checkedAt >= CHECK_EVERY_MS ||
      Object.values(leases).some((held) =>
        isRenewalDue(held, now) &&
        (!isRenewalDue(held, checkedAt) || now - checkedAt >= (held.ttlSeconds ?? 10) * 100)
      );
  }

  /** Renews all that the conversation holds, and records what it has lost. */
  check(): Promise<void> {
    return this.#checking ??= this.#check().finally(() => this.#checking = undefined);
  }

  async #check(): Promise<void> {
    const { conversation } = this;
    const before = conversation.read() ?? await conversation.update(() => {});
    conversation.markChecked();
    const listed = await this.#listed(before.reservationId);
    if (!listed.size && !Object.keys(before.leases).length) return;

    const { leases } = await conversation.update((state) => {
      for (const [subject, held] of Object.entries(before.leases)) {
        if (!listed.has(subject)) recordLoss(state, subject, held, ENDED);
      }
      for (const [subject, held] of listed) {
        if (!before.leases[subject]) state.leases[subject] ??= { ...held, kept: true };
      }
    });
    await Promise.all(Array.from(listed, ([subject, { ttlSeconds }]) => {
      const held = leases[subject];
      return held && this.#renew(subject, held, ttlSeconds);
    }));
  }

  async #renew(subject: string, held: Held, ttlSeconds: number | undefined): Promise<void> {
    const lease = { subject, sessionId: held.sessionId };
    const askedAt = this.#clock.now();
    const renewal = await renew(this.#api, { ...lease, ttlSeconds }, CALL);
    await this.conversation.update((state) => {
      const current = state.leases[subject];
      if (renewal.lease === "taken") {
        const holder = oneLine(renewal.conflict.holderName ?? "someone else", 80);
        recordLoss(state, subject, held, `it is now held by ${holder}`);
      } else if (renewal.lease === "reacquired") recordLoss(state, subject, held, ENDED);
      else if (current) {
        Object.assign(current, { renewedAt: askedAt, ttlSeconds: renewal.ttlSeconds });
      }
    });
    if (renewal.lease === "reacquired") await this.#api.release(lease, CALL);
  }

  /** Records that `events` have been answered, and gives back what was held only for them. */
  async finish(subject: string, events: readonly number[]): Promise<void> {
    let done: Held | undefined;
    await this.conversation.update(({ leases }) => {
      const held = leases[subject];
      if (!held) return;
      held.finished.push(...held.open.filter((id) => events.includes(id)));
      held.open = held.open.filter((id) => !events.includes(id));
      if (held.kept || held.open.length) return;
      done = held;
      delete leases[subject];
    });
    if (done) await this.giveBack(subject, done);
  }

  /** Forgets a lease that is about to be released, so that its absence is not taken for a loss. */
  async letGo(subject: string): Promise<Held | undefined> {
    let held: Held | undefined;
    await this.conversation.update(({ leases }) => {
      held = leases[subject];
      delete leases[subject];
    });
    return held;
  }

  async giveBack(subject: string, held: Held): Promise<void> {
    const unanswered = held.open.includes(eventIdIn(held.sessionId) ?? NaN);
    const decline = unanswered ? "The session ended without answering." : undefined;
    await this.#api.release({ subject, sessionId: held.sessionId }, { ...CALL, decline });
    await this.announceFinished(subject, held);
  }

  /**
   * A release tells peers of only the event that its id names. Each other event that was answered
   * under the lease is announced by taking and releasing the subject in its name.
   */
  async announceFinished(subject: string, held: Held): Promise<void> {
    for (const id of held.finished.filter((id) => id !== eventIdIn(held.sessionId))) {
      const lease = { subject, sessionId: taggedWith(held.sessionId, id) };
      if ((await this.#api.reserve(lease, CALL)).granted) await this.#api.release(lease, CALL);
    }
  }

  /** Releases everything, known leases first and in parallel. Safe to repeat. */
  async end(): Promise<void> {
    const state = this.conversation.read() ?? await this.conversation.update(() => {});
    const giveBack = (leases: Iterable<[string, Held]>): Promise<unknown> =>
      Promise.all(Array.from(leases, ([subject, held]) => this.giveBack(subject, held)));
    await Promise.all([
      giveBack(Object.entries(state.leases)),
      this.#listed(state.reservationId)
        .then((listed) => giveBack([...listed].filter(([subject]) => !state.leases[subject]))),
    ]);
    this.conversation.forget();
  }

  /** The server lists every session of the connection, a listener's included. */
  async #listed(reservationId: string): Promise<Map<string, Held>> {
    const listed = new Map<string, Held>();
    for (const { subject, holder, granted_ttl_seconds } of await this.#api.reservations(CALL)) {
      const id = holder?.session_id;
      const event = eventIdIn(id);
      const ours = event === undefined ? reservationId : taggedWith(reservationId, event);
      if (!subject || (id !== ours && id !== reservationId)) continue;
      const held = newHeld(id, granted_ttl_seconds, this.#clock.now());
      listed.set(subject, { ...held, open: event === undefined ? [] : [event] });
    }
    return listed;
  }
}

/** Nothing is lost if the conversation has meanwhile let the lease go or taken it anew. */
function recordLoss(state: ConversationState, subject: string, held: Held, how: string): void {
  if (state.leases[subject]?.renewedAt !== held.renewedAt) return;
  delete state.leases[subject];
  state.losses.push({ subject, how });
}

export function lossNotice(losses: ConversationState["losses"]): string {
  return [
    "This session has lost its Papaya reservation on:",
    ...losses.map(({ subject, how }) => `- ${oneLine(subject, 120)} (${how})`),
    "Stop that work now and tell the person. Post, edit and push nothing more for it.",
  ].join("\n");
}
