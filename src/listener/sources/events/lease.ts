/**
 * The lease for one event, from its bid to its release. It may outlast several runs.
 *
 * It is in the ledger before it is asked for, and the stream is read up to it before it counts as
 * held. A job under it is stopped before it can expire.
 *
 * @module
 */

import { keepLease, type LeaseEnd } from "../../../agent/leases/keep.ts";
import type { Deadline, JobHandle, StopReason } from "../../../jobs/job.ts";
import { type Clock, steady } from "../../../lib/clock.ts";
import { STOP_GRACE_MS } from "../../../lib/process_tree.ts";
import type { Bid, LeaseKey } from "../../../papaya/agent_api.ts";
import type { LeaseNotice } from "../../../papaya/events.ts";
import type { EventDependencies } from "./dependencies.ts";

/** Enough to stop a job with the full grace, and to be sure that it has gone. */
const MARGIN_MS = 3 * STOP_GRACE_MS;
/** For a job whose lease was given back, to say its last words. */
const WRAP_UP_MS = 30_000;

export class EventLease {
  readonly key: LeaseKey;
  readonly eventId: number;
  /** Leases that ended on this subject while the bid was on its way. */
  readonly heard: LeaseNotice[] = [];
  readonly #deps: EventDependencies;
  readonly #clock: Clock;
  readonly #keeping = new AbortController();
  /** Once the stream shows our own lease, it has shown everything that came before it. */
  readonly #announced = Promise.withResolvers<void>();
  #kept: Promise<LeaseEnd> = Promise.resolve("stopped");
  #confirmed = false;
  #askedAt = 0;
  #giveUpAt = Infinity;
  #marginMs = MARGIN_MS;
  /** The reason with which Papaya said that it had ended. */
  #endedAs: string | undefined;
  #lost: StopReason | undefined;
  #job: { handle: JobHandle; deadline: Deadline; cancelWrapUp?: () => void } | undefined;

  constructor(key: LeaseKey, eventId: number, deps: EventDependencies) {
    this.key = key;
    this.eventId = eventId;
    this.#deps = deps;
    this.#clock = steady(deps.clock);
  }

  /** Whether a job may start under it. */
  get isLive(): boolean {
    return this.#confirmed && !this.#lost && !this.#endedAs && !this.#hasLapsed;
  }

  /** How long ago it began, and how long ago it may have expired. */
  get span(): [beganMsAgo: number, endedMsAgo: number] {
    const now = this.#clock.now();
    return [now - this.#askedAt, Math.max(0, now - this.#giveUpAt)];
  }

  get #hasLapsed(): boolean {
    return this.#clock.now() >= this.#giveUpAt;
  }

  /** Once granted, it is renewed until `close()`. */
  async bid(signal: AbortSignal): Promise<Bid> {
    this.#askedAt = this.#clock.now();
    const bid = await this.#deps.api.reserve(this.key, { signal });
    if (bid.granted && bid.ttlSeconds !== undefined) this.#kept = this.#keep(bid.ttlSeconds);
    return bid;
  }

  /**
   * Waits until the stream has been read up to this lease. `isFirst`: the id has had no earlier
   * lease, whose notice could be taken for this one's.
   */
  async confirm(caughtUp: Promise<void>, isFirst: boolean, signal: AbortSignal): Promise<void> {
    const read = Promise.race([caughtUp, ...isFirst ? [this.#announced.promise] : []]);
    const { promise: stopped, resolve } = Promise.withResolvers<unknown>();
    signal.addEventListener("abort", resolve);
    if (signal.aborted) resolve(undefined);
    await Promise.race([read, stopped]).finally(() => signal.removeEventListener("abort", resolve));
    this.#confirmed = !signal.aborted;
  }

  hear(notice: LeaseNotice): void {
    const { reason } = notice;
    const ours = notice.holderSession === this.key.sessionId;
    if (ours) this.#endedAs = reason;
    if (reason === undefined) return ours ? this.#announced.resolve() : undefined;
    if (!this.#confirmed) return void this.heard.push(notice);
    if (ours) this.#keeping.abort();
    if (reason === "human") return this.#lose("taken_away");
    if (!ours) return;
    if (!this.#job || (reason !== "holder" && reason !== "declined")) {
      return this.#lose("lease_lost");
    }
    this.#job.cancelWrapUp ??= this.#clock.after(
      WRAP_UP_MS,
      () => this.#lose(reason === "declined" ? "given_back" : "lease_lost"),
    );
  }

  /** For the next job under it. The guardian acts a little after we should have. */
  deadline(): Deadline {
    return {
      graceMs: Math.min(STOP_GRACE_MS, this.#marginMs / 2),
      leftMs: () => this.#giveUpAt + this.#marginMs * 2 / 3 - this.#clock.now(),
    };
  }

  /** Stops the job if the lease is lost while it runs. */
  guard(handle: JobHandle, deadline: Deadline): void {
    this.#job = { handle, deadline };
    if (this.#lost) handle.stop(this.#lost);
    handle.result.then(() => {
      this.#job?.cancelWrapUp?.();
      this.#job = undefined;
    });
  }

  /**
   * Stops renewing, and says how it stands. `over`: there is nothing to release. `lapsed`: it may
   * have expired, in which case a release would tell nobody.
   */
  async close(): Promise<"held" | "lapsed" | "over"> {
    this.#keeping.abort();
    // A renewal still on its way would take the lease again after the release.
    const end = await this.#kept;
    if (end === "taken") return "over";
    if (this.#endedAs === "expired" || this.#hasLapsed) return "lapsed";
    return this.#confirmed && this.#endedAs && end === "stopped" ? "over" : "held";
  }

  #lose(reason: StopReason): void {
    this.#lost ??= reason;
    this.#job?.handle.stop(this.#lost);
  }

  async #keep(ttlSeconds: number): Promise<LeaseEnd> {
    const { api, emit } = this.#deps;
    this.#marginMs = Math.min(MARGIN_MS, ttlSeconds * 1000 / 3);
    this.#giveUpAt = this.#askedAt + ttlSeconds * 1000 - this.#marginMs;
    const end = await keepLease({
      api,
      ttlSeconds,
      askedAt: this.#askedAt,
      marginMs: this.#marginMs,
      clock: this.#clock,
      lease: this.key,
      signal: this.#keeping.signal,
      onExtended: (giveUpAt) => {
        this.#giveUpAt = giveUpAt;
        this.#job?.deadline.onExtended?.();
      },
      onFailure: (error, retryInMs) =>
        emit({
          type: "request_failed",
          request: "renew",
          about: this.key.subject,
          error,
          retryInMs,
        }),
    });
    if (end !== "stopped") this.#lose("lease_lost");
    return end;
  }
}
