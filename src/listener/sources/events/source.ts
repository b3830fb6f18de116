/**
 * The agent's event stream as a source of jobs.
 *
 * One thing at a time acts on a subject: a claim, a reservation or a release.
 *
 * @module
 */

import { eventIdOf } from "../../../jobs/job.ts";
import { UserError } from "../../../lib/errors.ts";
import { counted } from "../../../lib/text.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { OwedLease } from "../../ledger/leases.ts";
import type { Entry } from "../../ledger/queue.ts";
import { PLAIN, type Release } from "../../retry_policy.ts";
import type { Scheduler } from "../../scheduler.ts";
import type { Claim, Lane, Source } from "../../source.ts";
import { Bidder } from "./bidder.ts";
import { type ClaimDependencies, EventClaim } from "./claim.ts";
import type { EventDependencies } from "./dependencies.ts";
import { Follower, PATIENCE } from "./follower.ts";
import { HELD_TOO_LONG, holdStep, RESERVE_AFTER_MS, RESERVED_PER_SLOT } from "./holding.ts";
import { Intake } from "./intake.ts";
import { Progress } from "./progress.ts";
import { recover } from "./recovery.ts";
import { Releaser } from "./releaser.ts";
import { cancelEvent, isLasting } from "./settle.ts";
import { SESSION_PATIENCE_MS } from "./wait.ts";

/** `--once` waits for a retry that is this near. */
const RETRY_PATIENCE_MS = 10_000;
/** Looking for work that has waited long reads the whole queue, so it is done only this often. */
const LOOK_MS = 4000;
const STOPPING: Release = { as: "declined", reason: "This machine is stopping" };

export class EventSource implements Source {
  readonly #deps: ClaimDependencies;
  readonly #scheduler: Scheduler;
  readonly #follower: Follower;
  readonly #progress: Progress;
  readonly #ended = new AbortController();
  /** The subjects that something is acting on. Each has a promise of when it is free again. */
  readonly #busy = new Map<string, PromiseWithResolvers<void> & { claim?: EventClaim }>();
  /** The subjects that a person has opened. */
  readonly #lent = new Set<string>();
  #lookAtUptime = -Infinity;
  #wasOnCall = true;

  constructor(deps: EventDependencies, scheduler: Scheduler) {
    const { signal } = this.#ended;
    const intake: Intake = new Intake(deps, (notice) => this.#deps.bidder.hear(notice));
    const bidding = {
      ...deps,
      intake,
      breaker: scheduler.breaker,
      releaser: new Releaser(deps, signal),
      catchUp: () => this.#follower.stream.catchUp(),
    };
    this.#scheduler = scheduler;
    this.#progress = new Progress(deps);
    this.#follower = new Follower(deps, {
      intake,
      signal,
      onCall: () => this.#wasOnCall = scheduler.takesWork,
      onPage: ({ events }) => {
        this.#steer(events);
        this.#changed();
      },
    });
    this.#deps = {
      ...bidding,
      bidder: new Bidder(bidding),
      fail: scheduler.fail,
      onReleased: (subject) => {
        this.#busy.get(subject)?.resolve();
        this.#busy.delete(subject);
        this.#changed();
      },
    };
  }

  async run(ended: AbortSignal): Promise<void> {
    const { ledger, limits } = this.#deps;
    ledger.queue.separateMessages(limits.slots.message > 0);
    await recover(this.#deps);
    const { signal } = this.#ended;
    const loops = [this.#follower.stream.follow(), this.#progress.run(signal)]
      .map((loop) => loop.catch(this.#scheduler.fail));
    try {
      if (!ended.aborted) await new Promise((resolve) => ended.addEventListener("abort", resolve));
      await Promise.all(this.#busy.values().map(({ promise }) => promise));
      await this.#releaseAll();
    } finally {
      this.#ended.abort();
      await Promise.all(loops);
    }
  }

  ring(): void {
    this.#follower.stream.wake();
  }

  claim(lane: Lane): Claim | undefined {
    const { bidder, clock, ledger: { queue }, releaser } = this.#deps;
    if (lane === "dispatched" || !this.#follower.caughtUp) return undefined;
    queue.wakeDue(clock.now());
    // A lease that is left from an earlier event must be released before the next is bid for.
    const spent = bidder.leases.values().filter(({ eventId }) => !queue.entry(eventId))
      .map(({ key }) => key.subject);
    const entry = queue.next(lane, [
      ...this.#busy.keys(),
      ...this.#lent,
      ...releaser.retrying,
      ...spent,
    ]);
    if (!entry || (bidder.waitMs && !bidder.leases.get(entry.subject)?.isLive)) return undefined;
    const claim = new EventClaim(entry, this.#deps);
    this.#busy.set(entry.subject, { ...Promise.withResolvers(), claim });
    return claim;
  }

  tick(): number {
    const { bidder, clock, ledger } = this.#deps;
    if (!this.#follower.caughtUp) return Infinity;
    if (this.#scheduler.takesWork && !this.#wasOnCall) this.ring();
    const dueInMs = ledger.queue.wakeDue(clock.now()) - clock.now();
    if (bidder.waitMs) return Math.min(dueInMs, bidder.waitMs);
    for (const lease of ledger.leases.all()) this.#tend(lease);
    for (const entry of ledger.queue.held()) {
      if (isLasting(entry.subject) && !bidder.leases.get(entry.subject)?.isLive) {
        this.#reserve(entry);
      }
    }
    if (clock.uptime() >= this.#lookAtUptime) this.#reserveOverdue();
    return dueInMs;
  }

  expectsMore(): boolean {
    const { bidder, clock, ledger: { queue } } = this.#deps;
    if (bidder.failures >= PATIENCE) {
      throw new UserError(`Stopped with ${this.waiting()} waiting: Papaya is not answering bids`, {
        hint: "Put that right, then run it again.",
      });
    }
    const now = clock.now();
    return !this.#follower.caughtUp || this.#busy.size > 0 ||
      queue.hasWorkDue(now + SESSION_PATIENCE_MS, now + RETRY_PATIENCE_MS);
  }

  waiting(): string | undefined {
    const size = this.#deps.ledger.queue.size();
    return size ? counted(size, "event") : undefined;
  }

  cancel(jobId: string): boolean {
    const { ledger: { queue } } = this.#deps;
    const entry = queue.entry(eventIdOf(jobId) ?? -1);
    if (!entry) return false;
    cancelEvent(queue.event(entry.id), this.#deps);
    this.#changed();
    return true;
  }

  /** Runs an event again that ended undone, or at once if it waits for a try. */
  retry(id: number): boolean {
    const { clock, intake, ledger } = this.#deps;
    const { queue } = ledger;
    return ledger.transaction(() => {
      const waiting = queue.entry(id);
      const event = waiting ? undefined : queue.takeRetryable(id);
      if (waiting?.state === "deferred") queue.defer(id, clock.now());
      if (event) {
        const fresh = { ...event, holdOffMs: 0, occurredAt: intake.timeAgo(0) };
        queue.add(fresh, intake.laneOf(event), clock.now());
        // The notice of its last release may be still to come.
        queue.noteReleased(id, 2);
      }
      this.#scheduler.breaker.close();
      this.#changed();
      return Boolean(waiting ?? event);
    });
  }

  /** Keeps jobs off a subject and holds its lease, until `left`. Resolves with whether it has one. */
  async lend(subject: string, eventId: number, left: Promise<void>): Promise<boolean> {
    const { bidder, ledger: { queue } } = this.#deps;
    const { draining } = this.#scheduler;
    const leased = Promise.withResolvers<boolean>();
    this.#lent.add(subject);
    while (this.#busy.has(subject)) await this.#busy.get(subject)!.promise;
    this.#lent.delete(subject);
    this.#act(subject, async () => {
      const head = queue.head(subject);
      if (head) await new EventClaim(head, this.#deps).reserve(draining);
      leased.resolve(
        head
          ? !!bidder.leases.get(subject)?.isLive
          : await bidder.borrow(subject, eventId, draining),
      );
      await left;
    });
    return await leased.promise;
  }

  #changed(): void {
    this.#progress.changed();
    this.#scheduler.wake();
  }

  #steer(events: readonly PapayaEvent[]): void {
    const steerings = new Set(events.flatMap((event) => {
      const steering = this.#busy.get(event.subject ?? "")?.claim?.steering;
      steering?.hear(event);
      return steering ?? [];
    }));
    for (const steering of steerings) steering.offerComments().catch(this.#scheduler.fail);
  }

  #act(subject: string, action: () => Promise<void>): void {
    if (this.#busy.has(subject)) return;
    this.#busy.set(subject, Promise.withResolvers());
    action().catch(this.#scheduler.fail).then(() => this.#deps.onReleased(subject));
  }

  #reserve(entry: Entry): void {
    const { draining } = this.#scheduler;
    if (this.#deps.releaser.retrying.includes(entry.subject)) return;
    this.#act(entry.subject, () => new EventClaim(entry, this.#deps).reserve(draining));
  }

  /** What came while we could not work is not ours to keep. */
  #reserveOverdue(): void {
    const { clock, intake, ledger: { queue }, limits } = this.#deps;
    this.#lookAtUptime = clock.uptime() + LOOK_MS;
    const receivedBy = this.#scheduler.pausedSince;
    for (const lane of ["work", "instruction"] as const) {
      const held = queue.held().filter((entry) => entry.lane === lane).length;
      const running = this.#scheduler.slotsTaken(lane);
      const room = RESERVED_PER_SLOT * limits.slots[lane] - (held - running);
      if (room <= 0) continue;
      const datedBy = intake.timeAgo(RESERVE_AFTER_MS);
      for (const entry of queue.unheld(lane, { datedBy, receivedBy }, room)) this.#reserve(entry);
    }
  }

  #tend(lease: OwedLease): void {
    const { bidder, breaker, clock, emit, ledger, releaser } = this.#deps;
    const { subject, eventId } = lease;
    if (this.#busy.has(subject) || releaser.retrying.includes(subject)) return;
    const entry = ledger.queue.entry(eventId);
    const step = holdStep(lease, entry, clock.now());
    if (step.do === "release") return this.#act(subject, () => this.#release(lease, step.release));
    if (step.do === "nothing" || !bidder.leases.get(subject)?.isLive) return;
    ledger.transaction(() => {
      const handedBack = step.do === "hand_back";
      const why = breaker.failing ? "failing" : entry!.tries ? "retrying" : "busy";
      const heldMs = clock.now() - entry!.heldSince!;
      emit({ type: "held", event: ledger.queue.event(eventId), heldMs, why, handedBack });
      if (!handedBack) return ledger.queue.noteToldHeld(eventId);
      ledger.queue.remove(eventId);
      ledger.leases.settle(lease, HELD_TOO_LONG);
    });
    this.#scheduler.wake();
  }

  async #release(lease: OwedLease, release: Release): Promise<void> {
    const { beforeRelease, bidder, ledger } = this.#deps;
    if (release.as !== "plain") {
      ledger.transaction(() => {
        ledger.leases.settle(lease, release);
        if (ledger.queue.entry(lease.eventId)?.leaseId === lease.sessionId) {
          ledger.queue.letGo(lease.eventId);
        }
      });
    }
    if (await beforeRelease?.(lease.subject) === false) await bidder.close(lease.subject);
    else await bidder.release(lease, release);
  }

  /** At an orderly stop. A plain release keeps the work ours, for the next start. */
  async #releaseAll(): Promise<void> {
    const { clock, handBackOnShutdown, ledger, releaser } = this.#deps;
    await Promise.all(
      ledger.leases.all().map(async (lease) => {
        if (releaser.retrying.includes(lease.subject)) return;
        const step = holdStep(lease, ledger.queue.entry(lease.eventId), clock.now());
        ledger.queue.noteReleased(lease.eventId, 1);
        const kept = handBackOnShutdown ? STOPPING : PLAIN;
        await this.#release(lease, step.do === "release" ? step.release : kept);
      }),
    );
  }
}
