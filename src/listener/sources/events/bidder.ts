/**
 * The leases that this listener holds, one for each subject at most: winning them, and letting go.
 *
 * An event keeps one lease id for as long as we mean to keep its work, so that a bid after a crash
 * or an outage extends the lease that we had.
 *
 * @module
 */

import { newSessionId } from "../../../agent/leases/ids.ts";
import { isFinalRefusal, refusalOf } from "../../../agent/leases/keep.ts";
import { retryDelayMs } from "../../../lib/backoff.ts";
import type { Conflict } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { LeaseNotice, PapayaEvent } from "../../../papaya/events.ts";
import type { CircuitBreaker } from "../../breaker.ts";
import type { Entry } from "../../ledger/queue.ts";
import type { Release } from "../../retry_policy.ts";
import type { EventDependencies } from "./dependencies.ts";
import type { Intake } from "./intake.ts";
import { EventLease } from "./lease.ts";
import type { Releaser } from "./releaser.ts";
import { failAttempt, isLasting } from "./settle.ts";

export interface BidderDependencies extends EventDependencies {
  readonly breaker: CircuitBreaker;
  readonly intake: Intake;
  readonly releaser: Releaser;
  /** Resolves once the ledger has every event that existed at the call. */
  catchUp(): Promise<void>;
}

/** A release notice normally starts the next bid. This is for one that never comes. */
const LOST_RETRY_MS = 15 * 60_000;
/** Refusals that say that the work is over, and not that someone else has it. */
const CLOSED_REASONS = ["item_closed", "handoff_withdrawn"];

export class Bidder {
  /** Bids in a row that Papaya did not answer. */
  failures = 0;
  readonly #deps: BidderDependencies;
  readonly #leases = new Map<string, EventLease>();
  #retryAtUptime = 0;

  constructor(deps: BidderDependencies) {
    this.#deps = deps;
  }

  /** How long until the next bid may be made. */
  get waitMs(): number {
    return Math.max(0, this.#retryAtUptime - this.#deps.clock.uptime());
  }

  get leases(): ReadonlyMap<string, EventLease> {
    return this.#leases;
  }

  hear(notice: LeaseNotice): void {
    const lease = this.#leases.get(notice.subject);
    lease?.hear(notice);
    if (!lease?.isLive) this.#deps.releaser.hear(notice);
  }

  /** The event's live lease, bid for if need be. The caller has the subject to itself. */
  async hold(
    entry: Entry,
    event: PapayaEvent,
    signal: AbortSignal,
  ): Promise<EventLease | undefined> {
    const { clock, ledger, catchUp } = this.#deps;
    const { id, subject } = entry;
    const held = this.#leases.get(subject);
    if (held?.isLive) return held;
    await this.close(subject);

    const sessionId = entry.leaseId ?? newSessionId("l", id);
    const lease = new EventLease({ subject, sessionId }, id, this.#deps);
    ledger.transaction(() => {
      ledger.leases.note(lease.key, id);
      ledger.queue.hold(id, sessionId, entry.heldSince ?? clock.now());
    });
    this.#leases.set(subject, lease);
    try {
      let bid = await lease.bid(signal);
      if (!bid.granted && await this.#reclaimed(entry, bid.conflict, signal)) {
        bid = await lease.bid(signal);
      }
      if (!bid.granted) this.#refused(event, lease, bid.conflict);
      else {
        if (bid.renewed === false && entry.leaseId) ledger.queue.hold(id, sessionId, clock.now());
        // The stream's own loop reports why it cannot be read.
        await lease.confirm(catchUp(), !entry.leaseId, signal).catch(() => {});
        // One that ran out before a job could start would do so again if asked for at once.
        if (!lease.isLive && !signal.aborted) this.#backOff();
      }
      if (lease.isLive || !bid.granted) this.failures = 0;
    } catch (error) {
      this.#failed(event, lease, error, signal);
    } finally {
      if (!lease.isLive) await this.close(subject);
    }
    return lease.isLive ? lease : undefined;
  }

  /** Holds a subject that has no event, until its lease is found unused. */
  async borrow(subject: string, eventId: number, signal: AbortSignal): Promise<boolean> {
    const { leases } = this.#deps.ledger;
    const sessionId = leases.keptFor(eventId)?.sessionId ?? newSessionId("l", eventId);
    const lease = new EventLease({ subject, sessionId }, eventId, this.#deps);
    await this.close(subject);
    leases.note(lease.key, eventId);
    this.#leases.set(subject, lease);
    return await lease.bid(signal)
      .then(({ granted }) => granted, () => false);
  }

  /** Stops renewing without a word to Papaya. The ledger still has the lease. */
  async close(subject: string): Promise<Awaited<ReturnType<EventLease["close"]>> | undefined> {
    const state = await this.#leases.get(subject)?.close();
    this.#leases.delete(subject);
    return state;
  }

  /** `finished`: peers must hear of it, even if the lease has expired meanwhile. */
  async release(key: EventLease["key"], release: Release, finished = false): Promise<void> {
    const { ledger, releaser } = this.#deps;
    const state = await this.close(key.subject);
    if (state === "over" && release.as !== "handed_back") ledger.leases.forget(key);
    else await releaser.release(key, release, finished && state === "lapsed");
  }

  /** The hosted agent may only have stood in while we were away. */
  async #reclaimed(
    { subject, leaseId }: Entry,
    conflict: Conflict,
    signal: AbortSignal,
  ): Promise<boolean> {
    const itemId = /^work_item:(.+)/.exec(subject)?.[1];
    if (!itemId || !leaseId || refusalOf(conflict) !== "handled_in_papaya") return false;
    return await this.#deps.reportsApi.reclaim(itemId, { signal }).catch((error) => {
      if (isApiError(error, 400, 403, 409, 422)) return false;
      throw error;
    });
  }

  #backOff(error?: unknown): number {
    const { clock } = this.#deps;
    const ms = retryDelayMs(error, ++this.failures, { random: clock.random });
    this.#retryAtUptime = Math.max(this.#retryAtUptime, clock.uptime() + ms);
    return ms;
  }

  /** The lease may have been granted, so it stays in the ledger for the next bid to extend. */
  #failed(event: PapayaEvent, { key }: EventLease, error: unknown, signal: AbortSignal): void {
    const { emit, ledger } = this.#deps;
    if (signal.aborted) return;
    if (!isApiError(error) || error.status === 401) throw error;
    if (isFinalRefusal(error)) {
      return ledger.transaction(() => {
        ledger.leases.forget(key);
        ledger.queue.letGo(event.id);
        failAttempt(event, "bid_refused", error.message, this.#deps);
      });
    }
    this.#deps.releaser.noteUnanswered(key);
    const retryInMs = this.#backOff(error);
    emit({ type: "request_failed", request: "reserve", about: key.subject, error, retryInMs });
  }

  #refused(event: PapayaEvent, { key, heard }: EventLease, conflict: Conflict): void {
    const { clock, emit, intake, ledger } = this.#deps;
    const refusal = refusalOf(conflict);
    ledger.transaction(() => {
      ledger.leases.forget(key);
      if (refusal !== "race") {
        const begun = isLasting(key.subject) && ledger.queue.entry(event.id)?.runs;
        const closed = CLOSED_REASONS.includes(conflict.reason!);
        const why = closed ? "closed" : refusal.replaceAll("_", " ");
        if (begun && !closed) emit({ type: "reassigned", event });
        else emit({ type: "skipped", event, reason: `skipped (${why})` });
        return ledger.queue.remove(event.id);
      }
      emit({ type: "outbid", event, holder: conflict.holderName ?? conflict.holderSession });
      ledger.queue.lose(event.id, conflict.holderSession ?? "", clock.now() + LOST_RETRY_MS);
      // The holder may have let go before its refusal reached us.
      for (const notice of heard) if (notice.reason !== "human") intake.apply(notice, undefined);
    });
  }
}
