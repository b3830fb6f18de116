/**
 * The leases of a conversation: renewing them, noticing their loss, and giving them back.
 *
 * @module
 */

import { eventIdIn, isSameSession, taggedWith } from "../../agent/leases/ids.ts";
import { isFinalRefusal, renew } from "../../agent/leases/keep.ts";
import type { Clock } from "../../lib/clock.ts";
import { oneLine } from "../../lib/text.ts";
import type { AgentApi } from "../../papaya/agent_api.ts";
import type { CallOptions } from "../../papaya/http.ts";
import type { SessionDependencies } from "../dependencies.ts";
import { type Change, type ConversationState, type Held, newHeld } from "./state.ts";
import { Conversation } from "./store.ts";

/** How often to ask about leases that were taken behind our back, as from the model's shell. */
const CHECK_EVERY_MS = 180_000;
const JUST_GRANTED_MS = 3000;
const RETURN_RETRY_MS = 10_000;
/** Well within the last 30 s of a lease, in which an idle session releases it. */
const SLOWEST_PACE_MS = 10_000;
/** A turn that the person interrupts has no stop, so one this quiet counts as over. */
const LONGEST_QUIET_TURN_MS = 3_600_000;
export const LEASE_CALL: CallOptions = { timeoutMs: 8000 };
const ENDED = "a person released it, or it expired";
const IDLE = "it was released while this session was idle";

function isRenewalDue({ renewedAt, ttlSeconds }: Held, now: number): boolean {
  return now - renewedAt >= (ttlSeconds ? ttlSeconds * 1000 / 3 : 0);
}

function isAboutToExpire({ renewedAt, ttlSeconds = Infinity }: Held, now: number): boolean {
  return now - renewedAt >= Math.max(ttlSeconds * 2 / 3, ttlSeconds - 30) * 1000;
}

export class SessionLeases {
  readonly conversation: Conversation;
  readonly #deps: SessionDependencies;
  readonly #clock: Clock;
  #knownApi: AgentApi | undefined;
  #checking: Promise<void> | undefined;

  /** `reservationId` is for a conversation that turns out to be new. */
  constructor(deps: SessionDependencies, conversationId: string, reservationId?: string) {
    this.conversation = new Conversation(deps, conversationId, reservationId);
    this.#deps = deps;
    this.#clock = deps.clock;
  }

  get #api(): AgentApi {
    return this.#knownApi ??= this.#deps.apiOf(this.#deps.connection);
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

  /** How often `keepAlive` should be called. */
  paceMs(): number {
    const { leases = {}, returning = [] } = this.conversation.read() ?? {};
    const paces = Object.values(leases).map(({ ttlSeconds = Infinity }) => ttlSeconds * 1000 / 6);
    return Math.min(...paces, paces.length || returning.length ? SLOWEST_PACE_MS : Infinity);
  }

  /** Renews while the model is working, so that one long tool call cannot outlast a lease. */
  async keepAlive(lastCallAt: number): Promise<void> {
    const state = this.conversation.read();
    if (!state) return;
    const now = this.#clock.now();
    const leases = Object.entries(state.leases);
    const working = state.hooked
      ? state.inTurn && now - state.activeAt < LONGEST_QUIET_TURN_MS
      : leases.some(([, { renewedAt }]) => lastCallAt > renewedAt);
    // To Papaya an expiry means "not mine", and peers would do again what was answered.
    const ending = working ? [] : leases.filter(([, held]) => isAboutToExpire(held, now));
    for (const [subject, held] of ending) {
      await this.conversation.apply({ type: "lost", subject, held, how: IDLE }, {
        type: "to_return",
        subject,
        held,
      });
    }
    const isAnyOld = leases.some(([, held]) =>
      isRenewalDue(held, now) || now - held.renewedAt >= JUST_GRANTED_MS
    );
    const needed = (working && isAnyOld) || state.returning.length;
    if (ending.length) await this.returnAll();
    else if (needed && this.isCheckDue(state)) await this.check();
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
    const listed = await this.#listed(before);
    const changes: Change[] = Object.entries(before.leases)
      .filter(([subject]) => !listed.has(subject))
      .map(([subject, held]) => ({ type: "lost", subject, held, how: ENDED }));
    for (const [subject, held] of listed) {
      // One with a tag was taken for an event, and is on its way in or out of the record.
      const unknown = !before.leases[subject] && !held.open.length &&
        !before.returning.some((entry) => entry.subject === subject);
      if (unknown) changes.push({ type: "reserved", subject, held: { ...held, kept: true } });
    }
    if (changes.length) await this.conversation.apply(...changes);
    const leases = this.conversation.read()?.leases ?? {};
    await allDone(Array.from(listed, ([subject, { ttlSeconds }]) => {
      const held = leases[subject];
      return held && this.#renew(subject, held, ttlSeconds);
    }));
  }

  async #renew(subject: string, held: Held, ttlSeconds: number | undefined): Promise<void> {
    const lease = { subject, sessionId: held.sessionId };
    const at = this.#clock.now();
    const renewal = await renew(this.#api, { ...lease, ttlSeconds }, LEASE_CALL);
    const how = renewal.lease === "taken"
      ? `it is now held by ${oneLine(renewal.conflict.holderName ?? "someone else", 80)}`
      : ENDED;
    await this.conversation.apply(
      renewal.lease === "extended"
        ? { type: "renewed", subject, at, ttlSeconds: renewal.ttlSeconds }
        : { type: "lost", subject, held, how },
    );
    if (renewal.lease === "reacquired") await this.#api.release(lease, LEASE_CALL);
  }

  /** Records that `events` have been answered, and gives back what is no longer needed. */
  async finish(
    subjects: Iterable<string>,
    events: readonly number[],
    giveUp = false,
  ): Promise<void> {
    await this.conversation.apply(
      ...Array.from(subjects, (subject): Change => ({ type: "answered", subject, events, giveUp })),
    );
    await this.returnAll();
  }

  /** The model has released `held`, but peers may still have to hear what was answered under it. */
  async released(subject: string, held: Held): Promise<void> {
    if (!untold(held).length) return;
    await this.conversation.apply({ type: "to_return", subject, held });
    await this.returnAll();
  }

  /**
   * Gives back what is marked for return. What fails for now, or a crash cuts short, stays marked.
   * What Papaya refuses is left to expire.
   */
  async returnAll(): Promise<void> {
    const { conversation } = this;
    if (!conversation.read()?.returning.length) return;
    using _lock = await conversation.lockReturning();
    const bySubject = Map.groupBy(conversation.read()?.returning ?? [], ({ subject }) => subject);
    await allDone(Array.from(bySubject, async ([subject, entries]) => {
      for (const { held } of entries) {
        await this.#giveBack(subject, held).catch((error) => {
          if (!isFinalRefusal(error)) throw error;
        });
        await conversation.apply({ type: "returned", subject });
      }
    }));
  }

  async #giveBack(subject: string, held: Held): Promise<void> {
    const { sessionId } = held;
    const unanswered = held.open.includes(eventIdIn(sessionId) ?? NaN);
    const decline = unanswered ? "The session did not answer." : undefined;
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
    const state = await this.conversation.state();
    const { leases, returning } = state;
    const [, listed] = await Promise.all([
      this.finish(Object.keys(leases), [], true),
      this.#listed(state),
    ]);
    for (const [subject, held] of listed) {
      if (leases[subject] || returning.some((entry) => entry.subject === subject)) continue;
      await this.conversation.apply({ type: "to_return", subject, held });
    }
    await this.returnAll();
    this.conversation.forget();
  }

  /** The server lists every session of the connection, a listener's included. */
  async #listed({ reservationId, leases }: ConversationState): Promise<Map<string, Held>> {
    const listed = new Map<string, Held>();
    const reservations = await this.#api.reservations(LEASE_CALL);
    for (const { subject, holder, granted_ttl_seconds } of reservations) {
      const id = holder?.session_id;
      // One that was taken over from an ended session keeps that session's id.
      if (!subject || !id) continue;
      if (!isSameSession(id, reservationId) && leases[subject]?.sessionId !== id) continue;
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
