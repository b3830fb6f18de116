/**
 * Looks after the leases that no job is using: reserves work that has waited long, says that it
 * waits, and releases what is no longer needed.
 *
 * @module
 */

import type { OwedLease } from "../../ledger/leases.ts";
import type { Entry } from "../../ledger/queue.ts";
import type { HeldBecause } from "../../report/events.ts";
import { PLAIN, type Release } from "../../retry_policy.ts";
import type { Scheduler } from "../../scheduler.ts";
import { type ClaimDependencies, EventClaim } from "./claim.ts";
import { HELD_TOO_LONG, holdStep, RESERVE_AFTER_MS, RESERVED_PER_SLOT } from "./holding.ts";
import { isLasting } from "./settle.ts";

/** Looking for work that has waited long reads the whole queue, so it is done only this often. */
const LOOK_MS = 4000;
const TICK_MS = 5000;
const STOPPING: Release = { as: "declined", reason: "This machine is stopping" };

export class LeaseKeeper {
  readonly #deps: ClaimDependencies;
  readonly #scheduler: Scheduler;
  #lookAtUptime = -Infinity;

  constructor(deps: ClaimDependencies, scheduler: Scheduler) {
    this.#deps = deps;
    this.#scheduler = scheduler;
  }

  /** Returns how long until it should be called again. */
  tick(): number {
    const { bidder, clock, ledger } = this.#deps;
    const leases = ledger.leases.all();
    for (const lease of leases) this.#tend(lease);
    for (const entry of ledger.queue.cancelled()) this.#reserve(entry);
    for (const entry of ledger.queue.held()) {
      if (isLasting(entry.subject) && !bidder.leases.get(entry.subject)?.isLive) {
        this.#reserve(entry);
      }
    }
    if (clock.uptime() >= this.#lookAtUptime) this.#reserveOverdue();
    return leases.length || ledger.queue.list(1).length ? TICK_MS : Infinity;
  }

  /** At an orderly stop. A plain release keeps the work ours, for the next start. */
  async releaseAll(): Promise<void> {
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

  #reserve(entry: Entry): void {
    const { draining } = this.#scheduler;
    if (this.#deps.releaser.retrying.includes(entry.subject)) return;
    this.#deps.busy.act(entry.subject, () => new EventClaim(entry, this.#deps).reserve(draining));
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
    const { bidder, busy, clock, emit, ledger, releaser } = this.#deps;
    const { subject, eventId } = lease;
    if (busy.has(subject) || releaser.retrying.includes(subject)) return;
    const entry = ledger.queue.entry(eventId);
    const step = holdStep(lease, entry, clock.now());
    if (step.do === "release") {
      return void busy.act(subject, () => this.#release(lease, step.release));
    }
    if (step.do === "nothing" || !bidder.leases.get(subject)?.isLive) return;
    ledger.transaction(() => {
      const handedBack = step.do === "hand_back";
      const why = this.#whyHeld(entry!);
      const heldMs = clock.now() - entry!.heldSince!;
      emit({ type: "held", event: ledger.queue.event(eventId), heldMs, why, handedBack });
      if (!handedBack) return ledger.queue.noteToldHeld(eventId);
      ledger.queue.remove(eventId);
      ledger.leases.settle(lease, HELD_TOO_LONG);
    });
    this.#scheduler.wake();
  }

  #whyHeld({ tries }: Entry): HeldBecause {
    const { breaker, ledger } = this.#deps;
    if (ledger.fact("pausedAt") !== undefined) return "paused";
    return breaker.failing ? "failing" : tries ? "retrying" : "busy";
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
}
