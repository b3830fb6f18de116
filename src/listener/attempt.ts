/**
 * One try at one event: bid for its subject, run it under the lease, settle, release.
 *
 * The order is what keeps the listener's promises. The lease is in the ledger before it is asked
 * for. The stream is read up to that lease before the job starts. The job's processes are gone before
 * the lease is released or can expire. The outcome is in the ledger before anyone is told.
 *
 * @module
 */

import { keepLease, type LeaseEnd, refusalOf } from "../agent/lease.ts";
import { newSessionId } from "../agent/session_id.ts";
import type { JobResult } from "../jobs/job.ts";
import { whenAborted } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { STOP_GRACE_MS } from "../lib/process_tree.ts";
import { duration } from "../lib/text.ts";
import type { Bid, Conflict, LeaseKey } from "../papaya/agent_api.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { LeaseNotice, PapayaEvent } from "../papaya/events.ts";
import type { Intake } from "./intake.ts";
import { titleOf } from "./ledger/history.ts";
import { INTERRUPTED } from "./ledger/leases.ts";
import type { Entry } from "./ledger/queue.ts";
import type { Parts } from "./parts.ts";
import type { Pause } from "./pause.ts";
import { recordSettlement, strike } from "./record.ts";
import type { Releaser } from "./releaser.ts";
import { settlementOf, type StopReason } from "./settlement.ts";
import { about, triage } from "./triage.ts";
import { whyWait } from "./wait.ts";
import { watchJob } from "./watch.ts";

export interface AttemptParts extends Parts {
  readonly intake: Intake;
  readonly pause: Pause;
  readonly releaser: Releaser;
  /** Resolves once the ledger has every event that existed at the call. */
  catchUp(): Promise<void>;
  /** Told when the attempt stops needing its slot, which is before it has released. */
  onSlotFree(): void;
}

/** A release notice normally starts the next bid. This is for one that never comes. */
const LOST_RETRY_MS = 15 * 60_000;
/** Enough to stop a job with the full grace, and to be sure that it has gone. */
const LEASE_MARGIN_MS = 3 * STOP_GRACE_MS;
/** For a job that gave its own lease back, to say its last words. */
const WRAP_UP_MS = 30_000;

export class Attempt {
  readonly entry: Entry;
  holdsSlot = true;
  /** Whether a job has been started. */
  running = false;
  readonly #parts: AttemptParts;
  readonly #event: PapayaEvent;
  readonly #lease: LeaseKey;
  readonly #stop = new AbortController();
  readonly #keeping = new AbortController();
  /** Leases that ended on this subject while the bid was on its way. */
  #heard: LeaseNotice[] | undefined = [];
  /** Once the stream shows our own lease, it has shown everything that came before it. */
  readonly #sawOwnLease = Promise.withResolvers<void>();
  #giveUpAt = Infinity;
  /** The reason with which Papaya said that our lease had ended. */
  #endedAs: string | undefined;
  #cancelWrapUp: (() => void) | undefined;

  constructor(entry: Entry, parts: AttemptParts) {
    this.entry = entry;
    this.#parts = parts;
    this.#event = parts.ledger.queue.event(entry.id);
    this.#lease = { subject: entry.subject, sessionId: newSessionId("l", entry.id) };
  }

  /** Safe to repeat: the first reason stands. */
  stop(reason: StopReason): void {
    this.#stop.abort(reason);
  }

  hear(notice: LeaseNotice): void {
    const ours = notice.holderSession === this.#lease.sessionId;
    if (notice.reason === undefined) return ours ? this.#sawOwnLease.resolve() : undefined;
    this.#heard?.push(notice);
    if (ours) {
      this.#endedAs = notice.reason;
      this.#keeping.abort();
    }
    if (notice.reason === "human") this.stop("taken_away");
    else if (ours && this.running && ["holder", "declined"].includes(notice.reason)) {
      this.#cancelWrapUp ??= this.#parts.clock.after(WRAP_UP_MS, () => this.stop("given_back"));
    } else if (ours) this.stop("lease_lost");
  }

  async run(): Promise<void> {
    const { clock, ledger, say } = this.#parts;
    if (await this.#guidance() === undefined || this.#stop.signal.aborted) return;
    const wait = whyWait(this.#event, this.entry, this.#parts);
    if (wait) {
      if (wait.reason) say("note", about(this.#event, wait.reason));
      return ledger.queue.defer(this.entry.id, wait.until);
    }
    const askedAt = clock.now();
    const bid = await this.#bid();
    if (bid?.granted) await this.#hold(askedAt, bid.ttlSeconds);
    else if (bid) this.#refused(bid.conflict);
  }

  /** The playbook's guidance if the event is still work. If not, it leaves the ledger. */
  async #guidance(): Promise<string | undefined> {
    const { intake, ledger, policy, say } = this.#parts;
    const entry = ledger.queue.entry(this.entry.id);
    if (!entry) return undefined;
    // A lost event's age will count from the release that frees its subject.
    const age = entry.lostTo === null ? intake.ageOf(entry.datedAt) : undefined;
    const verdict = this.#parts.answeredBySession?.(this.#event)
      ? { run: false, reason: "answered in a live session" } as const
      : await triage(this.#event, age, policy);
    if (verdict.run) return ledger.queue.entry(entry.id) && verdict.guidance;
    say("note", about(this.#event, verdict.reason ?? "ignored"));
    ledger.queue.remove(entry.id);
    return undefined;
  }

  async #bid(): Promise<Bid | undefined> {
    const { api, ledger, pause, releaser, say } = this.#parts;
    ledger.leases.note(this.#lease, this.entry.id);
    try {
      const bid = await api.reserve(this.#lease, { signal: this.#stop.signal });
      pause.bidAnswered();
      return bid;
    } catch (error) {
      if (isApiError(error, 401)) throw error;
      if (isApiError(error, 400, 403, 404, 422)) {
        ledger.leases.forget(this.#lease);
        strike(this.#event, `Papaya refused the bid: ${error.message}`, this.#parts);
        return undefined;
      }
      if (isApiError(error)) {
        const next = duration(pause.bidFailed(error.retryAfterMs));
        say(
          "warning",
          `could not reserve ${this.entry.subject}, retry in ${next}: ${error.message}`,
        );
      } else if (!this.#stop.signal.aborted) throw error;
      // The answer was lost, but the lease may have been granted.
      await releaser.release(this.#lease, INTERRUPTED);
      return undefined;
    }
  }

  #refused(conflict: Conflict): void {
    const { clock, intake, ledger, say } = this.#parts;
    const { id } = this.entry;
    const refusal = refusalOf(conflict);
    ledger.transaction(() => {
      ledger.leases.forget(this.#lease);
      if (refusal !== "race") {
        say("note", about(this.#event, `skipped (${refusal.replaceAll("_", " ")})`));
        return ledger.queue.remove(id);
      }
      const holder = conflict.holderName ?? conflict.holderSession ?? "another session";
      say("note", about(this.#event, `held by ${holder}`));
      ledger.queue.lose(id, conflict.holderSession ?? "", clock.now() + LOST_RETRY_MS);
      // The holder may have let go before its refusal reached us.
      for (const notice of this.#heard ?? []) {
        if (notice.reason !== "human") intake.apply(notice, undefined);
      }
    });
  }

  async #hold(askedAt: number, ttlSeconds: number | undefined): Promise<void> {
    const { api, clock, ledger, releaser } = this.#parts;
    this.#heard = undefined;
    const marginMs = Math.min(LEASE_MARGIN_MS, (ttlSeconds ?? Infinity) * 1000 / 3);
    const kept = this.#keep(askedAt, ttlSeconds, marginMs);
    let decline: string | null;
    try {
      const guidance = await this.#confirm();
      decline = guidance === undefined
        ? this.#withdraw()
        : await this.#work(guidance, Math.min(STOP_GRACE_MS, marginMs / 2));
    } finally {
      this.#cancelWrapUp?.();
      this.#keeping.abort();
    }
    this.holdsSlot = false;
    this.#parts.onSlotFree();

    // A renewal still on its way would take the lease again after the release.
    const end = await kept;
    const done = decline === null && this.running && this.#endedAs !== "human";
    const gone = end === "taken" || (this.#endedAs !== undefined && end === "stopped");
    if (gone && !(done && this.#endedAs === "expired")) ledger.leases.forget(this.#lease);
    else await releaser.release(this.#lease, decline, done && clock.now() >= this.#giveUpAt);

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
    const { api, clock, say } = this.#parts;
    const { subject } = this.#lease;
    this.#giveUpAt = askedAt + ttlSeconds * 1000 - marginMs;
    const end = await keepLease({
      ...{ api, clock, askedAt, ttlSeconds, marginMs },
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
    const { catchUp, clock, pause } = this.#parts;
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
    return signal.aborted || clock.now() >= this.#giveUpAt ? undefined : guidance;
  }

  /** For a lease under which nothing ran. */
  #withdraw(): string | null {
    const decline = this.#stop.signal.reason === "taken_away"
      ? null
      : "Not started on this machine";
    this.#parts.ledger.leases.settle(this.#lease, decline);
    return decline;
  }

  /** Runs the job and records how it ended. Returns the reason to decline the lease with. */
  async #work(guidance: string, graceMs: number): Promise<string | null> {
    const { clock, ledger, say, startJob, worker } = this.#parts;
    const [event, lease] = [this.#event, this.#lease];
    const startedAt = clock.now();
    const run = ledger.history.start(event, worker, startedAt);
    this.running = true;
    const job = startJob({
      ...{ event, guidance, graceMs },
      sessionId: lease.sessionId,
      conversation: ledger.history.conversation(lease.subject, worker),
      signal: this.#stop.signal,
      onStart: (pid) => ledger.leases.noteProcess(lease, pid),
      onConversation: (id) => ledger.history.noteConversation(run, id),
    });
    const title = titleOf(event);
    say("info", `${about(event, "started")}${title ? ` "${title}"` : ""}`);

    const watching = new AbortController();
    watchJob(job, lease.subject, this.#parts, watching.signal)
      .then((reason) => reason && this.stop(reason), () => this.stop("stalled"));
    const result: JobResult = await job.result;
    watching.abort();

    const durationMs = clock.now() - startedAt;
    const settlement = settlementOf(result, { durationMs, stopReason: this.#stop.signal.reason });
    ledger.transaction(() => {
      ledger.history.end(run, settlement.outcome, settlement.detail, result, clock.now());
      ledger.leases.settle(lease, settlement.decline);
      recordSettlement(event, settlement, durationMs, this.#parts);
    });
    return settlement.decline;
  }
}
