/**
 * One try at one event: check that it is still work, hold its lease, and settle it.
 *
 * @module
 */

import {
  type Deadline,
  type JobHandle,
  jobIdOf,
  type JobResult,
  type JobSpec,
} from "../../../jobs/job.ts";
import { isOwnEvent, type PapayaEvent } from "../../../papaya/events.ts";
import { workOf } from "../../ledger/history.ts";
import { DAMAGED_KIND, type Entry } from "../../ledger/queue.ts";
import type { Fate, Release, Standing } from "../../retry_policy.ts";
import type { Claim } from "../../source.ts";
import type { Bidder, BidderDependencies } from "./bidder.ts";
import type { BusySubjects } from "./busy.ts";
import type { EventLease } from "./lease.ts";
import { restore } from "./restore.ts";
import { endUnrun, isLasting, settleEvent, standingOf } from "./settle.ts";
import { type FollowUp, Steering } from "./steering.ts";
import { triage } from "./triage.ts";
import { whyWait } from "./wait.ts";

export interface ClaimDependencies extends BidderDependencies {
  readonly bidder: Bidder;
  readonly busy: BusySubjects;
  fail(error: unknown): void;
}

const NOT_WANTED: Release = { as: "declined", reason: "This machine does not take it" };
/** Older work may have been withdrawn, or added to, since its event. */
const FRESH_MS = 30_000;

export class EventClaim implements Claim {
  /** For as long as a job runs on a work item or an instruction. */
  steering: Steering | undefined;
  readonly #entry: Entry;
  readonly #event: PapayaEvent;
  readonly #deps: ClaimDependencies;
  #run: { lease: EventLease; deadline: Deadline; steering: Steering | undefined } | undefined;
  #followUps: FollowUp[] = [];
  #fate: Fate | undefined;

  constructor(entry: Entry, deps: ClaimDependencies) {
    this.#entry = entry;
    this.#deps = deps;
    this.#event = deps.ledger.queue.event(entry.id);
  }

  /** Holds the lease, and runs nothing yet. */
  async reserve(draining: AbortSignal): Promise<void> {
    const { emit } = this.#deps;
    // One that is damaged is kept as it is, and mended when its turn comes.
    if (this.#event.kind !== DAMAGED_KIND && await this.#guidance() === undefined) return;
    const lease = await this.#hold(draining);
    if (lease && !this.#entry.leaseId) emit({ type: "reserved", event: this.#event });
  }

  async acquire(draining: AbortSignal): Promise<JobSpec | undefined> {
    const { busy, clock, emit, intake, ledger, program } = this.#deps;
    const [event, { id, subject }] = [this.#event, this.#entry];
    if (await this.#guidance() === undefined || draining.aborted) return;
    const wait = whyWait(event, this.#entry, this.#deps);
    if (wait) {
      if (wait.why) emit({ type: "postponed", event, why: wait.why, ms: wait.until - clock.now() });
      return void ledger.queue.defer(id, wait.until);
    }
    const lease = await this.#hold(draining);
    if (!lease) return;
    const { runs, leaseId, datedAt } = this.#entry;
    const steering = isLasting(subject) ? new Steering(event, this.#deps) : undefined;
    const waited = runs > 0 || leaseId !== null || isOwnEvent(id) ||
      (intake.ageOf(datedAt) ?? 0) > FRESH_MS;
    const withdrawn = waited && await steering?.wasWithdrawn();
    if (waited && steering && !withdrawn) this.#followUps = await steering.followUps();
    // Somebody may have finished it before our bid.
    const guidance = await this.#guidance();
    if (guidance === undefined) return;
    if (withdrawn) return void endUnrun(event, "withdrawn", this.#deps);
    if (!lease.isLive || draining.aborted || busy.isWanted(subject)) return;
    this.#run = { lease, deadline: lease.deadline(), steering };
    ledger.queue.noteRun(id);
    return {
      ...workOf(event),
      input: {
        event,
        guidance,
        leaseId: lease.key.sessionId,
        resumed: runs > 0,
        messages: isOwnEvent(id)
          ? event.payload.messages as string[]
          : this.#followUps.map(({ message }) => message),
      },
      spent: runs ? ledger.history.spent(jobIdOf(id), subject, runs) : undefined,
      conversation: ledger.history.conversation(subject, program),
      deadline: this.#run.deadline,
      onProcess: (pid) => ledger.leases.noteProcess(lease.key, pid),
    };
  }

  started(job: JobHandle): void {
    const { lease, deadline, steering } = this.#run!;
    lease.guard(job, deadline);
    this.steering = steering;
    steering?.follow(job, this.#followUps).catch(this.#deps.fail);
  }

  /** Papaya closes an instruction at its result, so a follow-up that is unread then would be lost. */
  async review(result: JobResult, draining: AbortSignal): Promise<JobResult> {
    const { steering } = this;
    this.steering = undefined;
    if (!steering?.hasFollowUps || !["done", "question"].includes(result.cause.kind)) return result;
    this.#deps.ledger.queue.noteFollowUpsTaken(this.#entry.id, this.#followUps.map(({ id }) => id));
    const unread = await steering.lastFollowUps(() => this.#run!.lease.isLive, draining);
    return unread.length
      ? { ...result, cause: { kind: "stopped", reason: "followed_up" } }
      : result;
  }

  standing(): Standing {
    return standingOf(this.#event, this.#deps);
  }

  ended(_result: JobResult, fate: Fate): void {
    this.#fate = fate;
  }

  settle(result: JobResult, fate: Fate): void {
    const { intake, ledger } = this.#deps;
    const { key, span: [began, ended] } = this.#run!.lease;
    ledger.leases.settle(key, fate.release);
    settleEvent(this.#event, result, fate, this.#deps);
    // Nobody else could answer while we had the lease, so that time is no age.
    if (!isLasting(key.subject)) {
      ledger.queue.discount(key.subject, intake.timeAgo(began), intake.timeAgo(ended));
    }
  }

  async release(): Promise<void> {
    const { beforeRelease, bidder, busy } = this.#deps;
    const { subject } = this.#entry;
    const release = this.#fate?.release;
    try {
      if (!release) return;
      const finished = this.#fate!.next === "end" && release.as === "plain";
      if (await beforeRelease?.(subject) === false) return;
      await bidder.release(this.#run!.lease.key, release, finished);
    } finally {
      busy.free(subject);
    }
  }

  /** The live lease, unless the event was cancelled and needed it only to end. */
  async #hold(draining: AbortSignal): Promise<EventLease | undefined> {
    const { bidder, emit, ledger: { queue } } = this.#deps;
    const lease = await bidder.hold(this.#entry, this.#event, draining);
    const entry = queue.entry(this.#entry.id);
    if (!entry?.cancelled) return lease;
    if (lease) endUnrun(this.#event, "cancelled", this.#deps);
    else if (!entry.leaseId) {
      // Refused. Work that someone else has is not ours to speak of.
      queue.remove(entry.id);
      emit({ type: "skipped", event: this.#event, reason: "cancelled here, and left to others" });
    }
    return undefined;
  }

  /** The playbook's guidance if the event is still work. If not, it leaves the ledger. */
  async #guidance(): Promise<string | undefined> {
    const { emit, intake, ledger, policy, sessionClaim } = this.#deps;
    const entry = ledger.queue.entry(this.#entry.id);
    if (!entry) return undefined;
    if (this.#event.kind === DAMAGED_KIND) return void await restore(entry, this.#deps);
    // A lost event's age will count from the release that frees its subject.
    const ages = entry.lostTo === null && !(entry.leaseId && isLasting(entry.subject));
    const answered = sessionClaim?.(this.#event) === "answered";
    const verdict = answered
      ? { run: false, reason: "answered in a live session" } as const
      : await triage(this.#event, ages ? intake.ageOf(entry.datedAt) : undefined, policy);
    if (verdict.run) return ledger.queue.entry(entry.id) && verdict.guidance;
    emit({ type: "skipped", event: this.#event, reason: verdict.reason ?? "ignored" });
    ledger.transaction(() => {
      ledger.queue.remove(entry.id);
      // A plain release would tell peers that it is done.
      if (entry.leaseId && !answered) {
        ledger.leases.settle({ sessionId: entry.leaseId }, NOT_WANTED);
      }
    });
    return undefined;
  }
}
