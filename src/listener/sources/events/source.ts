/**
 * The agent's event stream as a source of jobs.
 *
 * @module
 */

import { eventIdOf } from "../../../jobs/job.ts";
import { aborted } from "../../../lib/clock.ts";
import { UserError } from "../../../lib/errors.ts";
import { counted } from "../../../lib/text.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { Scheduler } from "../../scheduler.ts";
import type { Claim, Lane, Source } from "../../source.ts";
import { Bidder } from "./bidder.ts";
import { BusySubjects } from "./busy.ts";
import { type ClaimDependencies, EventClaim } from "./claim.ts";
import { EventControl } from "./control.ts";
import type { EventDependencies } from "./dependencies.ts";
import { PATIENCE, StreamFollower } from "./follower.ts";
import { Intake } from "./intake.ts";
import { LeaseKeeper } from "./keeper.ts";
import { Progress } from "./progress.ts";
import { recover } from "./recovery.ts";
import { Releaser } from "./releaser.ts";
import { SESSION_PATIENCE_MS } from "./wait.ts";

/** `--once` waits for a retry that is this near. */
const RETRY_PATIENCE_MS = 10_000;

export class EventSource implements Source {
  readonly control: EventControl;
  readonly #deps: ClaimDependencies;
  readonly #scheduler: Scheduler;
  readonly #follower: StreamFollower;
  readonly #progress: Progress;
  readonly #keeper: LeaseKeeper;
  readonly #ended = new AbortController();
  readonly #recovered = Promise.withResolvers<void>();
  readonly #claims = new Map<string, EventClaim>();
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
    this.#follower = new StreamFollower(deps, {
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
      busy: new BusySubjects((subject) => {
        this.#claims.delete(subject);
        this.#changed();
      }, scheduler.fail),
    };
    this.#keeper = new LeaseKeeper(this.#deps, scheduler);
    this.control = new EventControl({
      ...this.#deps,
      recovered: this.#recovered.promise,
      draining: scheduler.draining,
      onChanged: () => this.#changed(),
    });
  }

  async run(ended: AbortSignal): Promise<void> {
    const { busy, ledger, limits } = this.#deps;
    ledger.queue.separateMessages(limits.slots.message > 0);
    await recover(this.#deps);
    this.#recovered.resolve();
    const { signal } = this.#ended;
    const loops = [this.#follower.stream.follow(), this.#progress.run(signal)]
      .map((loop) => loop.catch(this.#scheduler.fail));
    try {
      await aborted(ended);
      await busy.idle();
      await this.#keeper.releaseAll();
    } finally {
      this.#ended.abort();
      await Promise.all(loops);
    }
  }

  ring(): void {
    this.#follower.stream.wake();
  }

  claim(lane: Lane): Claim | undefined {
    const { bidder, busy, clock, ledger: { queue }, releaser } = this.#deps;
    if (lane === "dispatched" || !this.#follower.caughtUp) return undefined;
    queue.wakeDue(clock.now());
    // A lease that is left from an earlier event must be released before the next is bid for.
    const spent = bidder.leases.values().filter(({ eventId }) => !queue.entry(eventId))
      .map(({ key }) => key.subject);
    const entry = queue.next(lane, [...busy.all, ...releaser.retrying, ...spent]);
    if (!entry || (bidder.waitMs && !bidder.leases.get(entry.subject)?.isLive)) return undefined;
    const claim = new EventClaim(entry, this.#deps);
    busy.take(entry.subject);
    this.#claims.set(entry.subject, claim);
    return claim;
  }

  tick(): number {
    const { bidder, clock, ledger } = this.#deps;
    if (!this.#follower.caughtUp) return Infinity;
    if (this.#scheduler.takesWork && !this.#wasOnCall) this.ring();
    const dueInMs = ledger.queue.wakeDue(clock.now()) - clock.now();
    if (bidder.waitMs) return Math.min(dueInMs, bidder.waitMs);
    return Math.min(dueInMs, this.#keeper.tick());
  }

  expectsMore(): boolean {
    const { bidder, busy, clock, ledger: { queue } } = this.#deps;
    if (bidder.failures >= PATIENCE) {
      throw new UserError(`Stopped with ${this.waiting()} waiting: Papaya is not answering bids`, {
        hint: "Put that right, then run it again.",
      });
    }
    const now = clock.now();
    return !this.#follower.caughtUp || busy.all.length > 0 ||
      queue.hasWorkDue(now + SESSION_PATIENCE_MS, now + RETRY_PATIENCE_MS);
  }

  waiting(): string | undefined {
    const size = this.#deps.ledger.queue.size();
    return size ? counted(size, "event") : undefined;
  }

  cancel(jobId: string): boolean {
    return this.control.cancel(eventIdOf(jobId) ?? 0);
  }

  #changed(): void {
    this.#progress.changed();
    this.#scheduler.wake();
  }

  #steer(events: readonly PapayaEvent[]): void {
    const steerings = new Set(events.flatMap((event) => {
      const steering = this.#claims.get(event.subject ?? "")?.steering;
      steering?.hear(event);
      return steering ?? [];
    }));
    for (const steering of steerings) steering.offerComments().catch(this.#scheduler.fail);
  }
}
