/**
 * One try at one event: check that it is still work, hold its lease, and settle it.
 *
 * @module
 */

import { newSessionId } from "../../../agent/leases/ids.ts";
import {
  type Deadline,
  type JobHandle,
  jobIdOf,
  type JobResult,
  type JobSpec,
} from "../../../jobs/job.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import { titleOf } from "../../ledger/history.ts";
import { DAMAGED_KIND, type Entry } from "../../ledger/queue.ts";
import { type Fate, PLAIN, type Release, type Standing } from "../../retry_policy.ts";
import type { Claim } from "../../source.ts";
import type { Bidder, BidderDependencies } from "./bidder.ts";
import type { EventLease } from "./lease.ts";
import { restore } from "./restore.ts";
import { isLasting, settleEvent, standingOf } from "./settle.ts";
import { triage } from "./triage.ts";
import { whyWait } from "./wait.ts";

export interface ClaimDependencies extends BidderDependencies {
  readonly bidder: Bidder;
  /** Told when the subject is free for another claim. */
  onReleased(subject: string): void;
}

const NOT_WANTED: Release = { as: "declined", reason: "This machine does not take it" };

export class EventClaim implements Claim {
  readonly #entry: Entry;
  readonly #event: PapayaEvent;
  readonly #deps: ClaimDependencies;
  #run: { lease: EventLease; deadline: Deadline } | undefined;
  #fate: Fate | undefined;

  constructor(entry: Entry, deps: ClaimDependencies) {
    this.#entry = entry;
    this.#deps = deps;
    this.#event = deps.ledger.queue.event(entry.id);
  }

  /** Holds the lease, and runs nothing yet. */
  async reserve(draining: AbortSignal): Promise<void> {
    const { bidder, emit } = this.#deps;
    if (await this.#guidance() === undefined) return;
    const lease = await bidder.hold(this.#entry, this.#event, draining);
    if (lease && !this.#entry.leaseId) emit({ type: "reserved", event: this.#event });
  }

  async acquire(draining: AbortSignal): Promise<JobSpec | undefined> {
    const { bidder, clock, emit, ledger, program } = this.#deps;
    const [event, { id, subject }] = [this.#event, this.#entry];
    if (await this.#guidance() === undefined || draining.aborted) return;
    const wait = whyWait(event, this.#entry, this.#deps);
    if (wait) {
      if (wait.why) emit({ type: "postponed", event, why: wait.why, ms: wait.until - clock.now() });
      return void ledger.queue.defer(id, wait.until);
    }
    const lease = await bidder.hold(this.#entry, event, draining);
    // Somebody may have finished or withdrawn it before our bid.
    const guidance = lease && await this.#guidance();
    if (guidance === undefined || !lease?.isLive || draining.aborted) return;
    this.#run = { lease, deadline: lease.deadline() };
    ledger.queue.noteRun(id);
    return {
      jobId: jobIdOf(id),
      subject,
      kind: event.kind,
      title: titleOf(event) ?? null,
      input: { event, guidance, leaseId: lease.key.sessionId, resumed: this.#entry.runs > 0 },
      conversation: ledger.history.conversation(subject, program),
      deadline: this.#run.deadline,
      onProcess: (pid) => ledger.leases.noteProcess(lease.key, pid),
    };
  }

  started(job: JobHandle): void {
    this.#run!.lease.guard(job, this.#run!.deadline);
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
    const { beforeRelease, bidder, ledger, onReleased, releaser } = this.#deps;
    const { id, subject } = this.#entry;
    const release = this.#fate?.release;
    try {
      if (!release) return;
      const finished = this.#fate!.next === "end" && release.as === "plain";
      const unrecorded = finished && ledger.queue.entry(id);
      if (await beforeRelease?.(subject) === false) return;
      await bidder.release(this.#run!.lease.key, release, finished).finally(async () => {
        // The ledger has failed, and outranks a notice under the id that it knows.
        if (unrecorded) {
          await releaser.release({ subject, sessionId: newSessionId("l", id) }, PLAIN, true);
        }
      });
    } finally {
      onReleased(subject);
    }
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
