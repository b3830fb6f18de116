/**
 * One try at one event: bid for its subject, run it under the lease, settle, release.
 *
 * The order is what keeps the listener's promises. The lease is in the ledger before it is asked
 * for. The stream is read up to that lease before the job starts. The job's processes are gone before
 * the lease is released or can expire. The outcome is in the ledger before anyone is told.
 *
 * @module
 */

import { keepLease, type LeaseEnd } from "../../../agent/leases/keep.ts";
import { newSessionId } from "../../../agent/leases/ids.ts";
import { type Clock, steady, whenAborted } from "../../../lib/clock.ts";
import { messageOf } from "../../../lib/errors.ts";
import { STOP_GRACE_MS } from "../../../lib/process_tree.ts";
import { duration } from "../../../lib/text.ts";
import type { LeaseKey } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { LeaseNotice, PapayaEvent } from "../../../papaya/events.ts";
import { type BidDependencies, placeBid, recordRefusal } from "./bid.ts";
import type { Entry } from "../../ledger/queue.ts";
import { runJob } from "./run.ts";
import type { StopReason } from "../../retry_policy.ts";
import { about, triage } from "./triage.ts";
import { whyWait } from "./wait.ts";

export interface AttemptDependencies extends BidDependencies {
  /** Resolves once the ledger has every event that existed at the call. */
  catchUp(): Promise<void>;
  /** Told when the attempt stops needing its slot, which is before it has released. */
  onSlotFree(): void;
}

/** Enough to stop a job with the full grace, and to be sure that it has gone. */
const LEASE_MARGIN_MS = 3 * STOP_GRACE_MS;
/** For a job that gave its own lease back, to say its last words. */
const WRAP_UP_MS = 30_000;
const NOT_STARTED = "Not started on this machine";

export class Attempt {
  readonly entry: Entry;
  holdsSlot = true;
  /** Whether a job has been started. */
  running = false;
  readonly #deps: AttemptDependencies;
  readonly #event: PapayaEvent;
  readonly #lease: LeaseKey;
  /** Times the lease. */
  readonly #clock: Clock;
  readonly #stop = new AbortController();
  readonly #keeping = new AbortController();
  /** Leases that ended on this subject while the bid was on its way. */
  readonly #heard: LeaseNotice[] = [];
  /** Once the stream shows our own lease, it has shown everything that came before it. */
  readonly #sawOwnLease = Promise.withResolvers<void>();
  #giveUpAt = Infinity;
  /** The reason with which Papaya said that our lease had ended. */
  #endedAs: string | undefined;
  #cancelWrapUp: (() => void) | undefined;

  constructor(entry: Entry, deps: AttemptDependencies) {
    this.entry = entry;
    this.#deps = deps;
    this.#clock = steady(deps.clock);
    this.#event = deps.ledger.queue.event(entry.id);
    this.#lease = { subject: entry.subject, sessionId: newSessionId("l", entry.id) };
  }

  /** Safe to repeat: the first reason stands. */
  stop(reason: StopReason): void {
    this.#stop.abort(reason);
  }

  hear(notice: LeaseNotice): void {
    const ours = notice.holderSession === this.#lease.sessionId;
    if (notice.reason === undefined) return ours ? this.#sawOwnLease.resolve() : undefined;
    if (!this.running) this.#heard.push(notice);
    if (ours) {
      this.#endedAs = notice.reason;
      this.#keeping.abort();
    }
    if (notice.reason === "human") this.stop("taken_away");
    else if (ours && this.running && ["holder", "declined"].includes(notice.reason)) {
      this.#cancelWrapUp ??= this.#deps.clock.after(WRAP_UP_MS, () => this.stop("given_back"));
    } else if (ours) this.stop("lease_lost");
  }

  async run(): Promise<void> {
    const { ledger, say } = this.#deps;
    if (await this.#guidance() === undefined || this.#stop.signal.aborted) return;
    const wait = whyWait(this.#event, this.entry, this.#deps);
    if (wait) {
      if (wait.reason) say("note", about(this.#event, wait.reason));
      return ledger.queue.defer(this.entry.id, wait.until);
    }
    const askedAt = this.#clock.now();
    const bid = await placeBid(this.#event, this.#lease, this.#stop.signal, this.#deps);
    if (bid?.granted) await this.#hold(askedAt, bid.ttlSeconds);
    else if (bid) {
      recordRefusal(this.#event, this.#lease, { ...bid, heard: this.#heard }, this.#deps);
    }
  }

  /** The playbook's guidance if the event is still work. If not, it leaves the ledger. */
  async #guidance(): Promise<string | undefined> {
    const { intake, ledger, policy, say } = this.#deps;
    const entry = ledger.queue.entry(this.entry.id);
    if (!entry) return undefined;
    // A lost event's age will count from the release that frees its subject.
    const age = entry.lostTo === null ? intake.ageOf(entry.datedAt) : undefined;
    const verdict = this.#deps.sessionClaim?.(this.#event) === "answered"
      ? { run: false, reason: "answered in a live session" } as const
      : await triage(this.#event, age, policy);
    if (verdict.run) return ledger.queue.entry(entry.id) && verdict.guidance;
    say("note", about(this.#event, verdict.reason ?? "ignored"));
    ledger.queue.remove(entry.id);
    return undefined;
  }

  async #hold(askedAt: number, ttlSeconds: number | undefined): Promise<void> {
    const marginMs = Math.min(LEASE_MARGIN_MS, (ttlSeconds ?? Infinity) * 1000 / 3);
    const kept = this.#keep(askedAt, ttlSeconds, marginMs);
    let decline: string | null = NOT_STARTED;
    try {
      const guidance = await this.#confirm();
      if (guidance !== undefined) {
        this.running = true;
        const { settlement, record } = await runJob({
          ...{ guidance, event: this.#event, lease: this.#lease, stop: this.#stop },
          graceMs: Math.min(STOP_GRACE_MS, marginMs / 2),
        }, this.#deps);
        decline = settlement.decline;
        record();
        if (settlement.event !== "done") {
          const heldMs = Math.min(this.#clock.now(), this.#giveUpAt) - askedAt;
          this.#deps.ledger.queue.discountRun(this.entry.id, heldMs);
        }
      } else {
        if (this.#stop.signal.reason === "taken_away") decline = null;
        this.#deps.ledger.leases.settle(this.#lease, decline);
      }
      this.holdsSlot = false;
      this.#deps.onSlotFree();
    } finally {
      // Also when the ledger has failed: the release is then the only record that the work is done.
      this.#cancelWrapUp?.();
      this.#keeping.abort();
      // A renewal still on its way would take the lease again after the release.
      await this.#giveBack(await kept, decline);
    }
  }

  async #giveBack(end: LeaseEnd, decline: string | null): Promise<void> {
    const { api, ledger, releaser } = this.#deps;
    const done = decline === null && this.running && this.#endedAs !== "human";
    const gone = end === "taken" || (this.#endedAs !== undefined && end === "stopped");
    // An expiry tells peers to bid, so finished work is still announced after one.
    if (gone && !(done && this.#endedAs === "expired")) ledger.leases.forget(this.#lease);
    else await releaser.release(this.#lease, decline, done && this.#clock.now() >= this.#giveUpAt);

    if (this.#stop.signal.reason === "stalled" && this.entry.subject.startsWith("work_item:")) {
      await api.handBack(this.entry.subject, { timeoutMs: 5000 }).catch((error) => {
        if (!isApiError(error)) throw error;
      });
    }
  }

  /** Renews until the job is over, and stops it if the lease cannot be kept. */
  async #keep(
    askedAt: number,
    ttlSeconds: number | undefined,
    marginMs: number,
  ): Promise<LeaseEnd> {
    if (ttlSeconds === undefined) return "stopped";
    const { api, say } = this.#deps;
    const { subject } = this.#lease;
    this.#giveUpAt = askedAt + ttlSeconds * 1000 - marginMs;
    const end = await keepLease({
      ...{ api, askedAt, ttlSeconds, marginMs },
      clock: this.#clock,
      lease: this.#lease,
      signal: this.#keeping.signal,
      onExtended: (giveUpAt) => this.#giveUpAt = giveUpAt,
      onFailure: (error, ms) =>
        say("warning", `could not renew ${subject}, retry in ${duration(ms)}: ${messageOf(error)}`),
    });
    if (end !== "stopped") this.stop("lease_lost");
    return end;
  }

  /** Having won, makes sure that nobody finished or withdrew the event in the meantime. */
  async #confirm(): Promise<string | undefined> {
    const { catchUp, pause } = this.#deps;
    const { signal } = this.#stop;
    const stopped = new Promise<void>((resolve) => whenAborted(signal, resolve));
    try {
      await Promise.race([this.#sawOwnLease.promise, catchUp(), stopped]);
    } catch (error) {
      // The stream's own loop reports why it cannot be read.
      pause.bidFailed(isApiError(error) ? error.retryAfterMs : 0);
      return undefined;
    }
    const guidance = signal.aborted ? undefined : await this.#guidance();
    if (this.#clock.now() < this.#giveUpAt) return signal.aborted ? undefined : guidance;
    // The lease ran out before the job could start, and one asked for at once would too.
    pause.bidFailed();
    return undefined;
  }
}
