/**
 * The leases of a conversation: renewing them, noticing their loss, and giving them back.
 *
 * What was held is remembered, since the server simply stops listing a lease that has ended.
 *
 * @module
 */

import { renew } from "../../agent/leases/keep.ts";
import { eventIdIn, isSameSession, taggedWith } from "../../agent/leases/ids.ts";
import type { Clock } from "../../lib/clock.ts";
import { oneLine } from "../../lib/text.ts";
import type { AgentApi } from "../../papaya/agent_api.ts";
import { isApiError } from "../../papaya/api_error.ts";
import type { CallOptions } from "../../papaya/http.ts";
import type { Conversation, ConversationState, Held } from "./store.ts";

/** How often to ask about leases that were taken behind our back, as from the model's shell. */
const CHECK_EVERY_MS = 180_000;
const RETURN_RETRY_MS = 10_000;
export const LEASE_CALL: CallOptions = { timeoutMs: 8000 };
const ENDED = "a person released it, or it expired";

/** Whether Papaya will not do this for this subject, however often it is asked. */
export function isRefusal(error: unknown): boolean {
  return isApiError(error, 400, 403, 404, 409, 410, 422);
}

export function newHeld(sessionId: string, ttlSeconds: number | undefined, at: number): Held {
  return { sessionId, ttlSeconds, renewedAt: at, kept: false, open: [], finished: [] };
}

function isRenewalDue({ renewedAt, ttlSeconds }: Held, now: number): boolean {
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

  isCheckDue({ leases, returning }: ConversationState): boolean {
    const now = this.#clock.now();
    const checkedAt = this.conversation.checkedAt();
    if (returning.length && now - checkedAt >= RETURN_RETRY_MS) return true;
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
    const before = await this.conversation.state();
    this.conversation.markChecked();
    await allDone([this.returnAll(), this.#renewAll(before)]);
  }

  async #renewAll(before: ConversationState): Promise<void> {
    const { conversation } = this;
    const listed = await this.#listed(before.reservationId);
    if (!listed.size && !Object.keys(before.leases).length) return;

    const { leases } = await conversation.update((state) => {
      for (const [subject, held] of Object.entries(before.leases)) {
        if (!listed.has(subject)) recordLoss(state, subject, held, ENDED);
      }
      for (const [subject, held] of listed) {
        // One with a tag was taken for an event, and is on its way in or out of the record.
        const unknown = !before.leases[subject] && !held.open.length &&
          !before.returning.some((entry) => entry.subject === subject);
        if (unknown) state.leases[subject] ??= { ...held, kept: true };
      }
    });
    await allDone(Array.from(listed, ([subject, { ttlSeconds }]) => {
      const held = leases[subject];
      return held && this.#renew(subject, held, ttlSeconds);
    }));
  }

  async #renew(subject: string, held: Held, ttlSeconds: number | undefined): Promise<void> {
    const lease = { subject, sessionId: held.sessionId };
    const askedAt = this.#clock.now();
    const renewal = await renew(this.#api, { ...lease, ttlSeconds }, LEASE_CALL);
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
    if (renewal.lease === "reacquired") await this.#api.release(lease, LEASE_CALL);
  }

  /**
   * Records that `events` have been answered. The lease is marked for return once nothing is left
   * to hold it for, or regardless with `giveUp`.
   */
  async finish(subject: string, events: readonly number[], { giveUp = false } = {}): Promise<void> {
    await this.conversation.update(({ leases, returning }) => {
      const held = leases[subject];
      if (!held) return;
      held.finished.push(...held.open.filter((id) => events.includes(id)));
      held.open = held.open.filter((id) => !events.includes(id));
      if (!giveUp && (held.kept || held.open.length)) return;
      delete leases[subject];
      returning.push({ subject, held });
    });
  }

  /** Forgets a lease that the model is releasing, so that its absence is not taken for a loss. */
  async letGo(subject: string): Promise<void> {
    await this.conversation.update(({ leases }) => delete leases[subject]);
  }

  /** The model's release failed, so `held` is the conversation's again. */
  async keep(subject: string, held: Held): Promise<void> {
    await this.conversation.update(({ leases }) => leases[subject] ??= held);
  }

  /** The model has released `held`, but peers may still have to hear what was answered under it. */
  async released(subject: string, held: Held): Promise<void> {
    if (!untold(held).length) return;
    await this.conversation.update(({ returning }) => returning.push({ subject, held }));
    await this.returnAll();
  }

  /**
   * Gives back what is marked for return. What fails for now, or a crash cuts short, stays marked.
   * What Papaya refuses is left to expire.
   */
  async returnAll(): Promise<void> {
    const { conversation } = this;
    if (!conversation.read()?.returning.length) return;
    using _turn = await conversation.turnToReturn();
    const bySubject = Map.groupBy(conversation.read()?.returning ?? [], ({ subject }) => subject);
    await allDone(Array.from(bySubject, async ([subject, entries]) => {
      for (const { held } of entries) {
        await this.#giveBack(subject, held).catch((error) => {
          if (!isRefusal(error)) throw error;
        });
        await conversation.update(({ returning }) => {
          const at = returning.findIndex((entry) => entry.subject === subject);
          if (at >= 0) returning.splice(at, 1);
        });
      }
    }));
  }

  async #giveBack(subject: string, held: Held): Promise<void> {
    const { sessionId } = held;
    const unanswered = held.open.includes(eventIdIn(sessionId) ?? NaN);
    const decline = unanswered ? "The session ended without answering." : undefined;
    const takenAgain = this.conversation.read()?.leases[subject]?.sessionId === sessionId;
    if (!takenAgain) await this.#api.release({ subject, sessionId }, { ...LEASE_CALL, decline });
    // A release tells peers of only the event that its id names. Each other event that was answered
    // under the lease is announced by taking and releasing the subject in its name.
    for (const id of untold(held)) {
      const lease = { subject, sessionId: taggedWith(sessionId, id) };
      if ((await this.#api.reserve(lease, LEASE_CALL)).granted) {
        await this.#api.release(lease, LEASE_CALL);
      }
    }
  }

  /** Releases everything, known leases first and in parallel. Safe to repeat. */
  async end(): Promise<void> {
    const known = new Set<string>();
    const mark = async (found: (state: ConversationState) => [string, Held][]): Promise<void> => {
      await this.conversation.update((state) => {
        state.returning.push(...found(state).map(([subject, held]) => ({ subject, held })));
        state.leases = {};
        for (const { subject } of state.returning) known.add(subject);
      });
      await this.returnAll();
    };
    const { reservationId } = await this.conversation.state();
    const [, listed] = await Promise.all([
      mark(({ leases }) => Object.entries(leases)),
      this.#listed(reservationId),
    ]);
    await mark(() => [...listed].filter(([subject]) => !known.has(subject)));
    this.conversation.forget();
  }

  /** The server lists every session of the connection, a listener's included. */
  async #listed(reservationId: string): Promise<Map<string, Held>> {
    const listed = new Map<string, Held>();
    for (
      const { subject, holder, granted_ttl_seconds } of await this.#api.reservations(LEASE_CALL)
    ) {
      const id = holder?.session_id;
      if (!subject || !isSameSession(id, reservationId)) continue;
      const event = eventIdIn(id);
      const held = newHeld(id, granted_ttl_seconds, this.#clock.now());
      listed.set(subject, { ...held, open: event === undefined ? [] : [event] });
    }
    return listed;
  }
}

/** Like `Promise.all`, but a failure is thrown only once the rest have finished. */
async function allDone(work: readonly unknown[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

/** The answered events that releasing `held` does not name. */
function untold({ finished, sessionId }: Held): number[] {
  return finished.filter((id) => id !== eventIdIn(sessionId));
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
