/**
 * The listener's loop: keeps the ledger fed from the stream, and the slots filled from the ledger.
 *
 * @module
 */

import { Alarm } from "../lib/clock.ts";
import { messageOf, UserError } from "../lib/errors.ts";
import { counted, duration } from "../lib/text.ts";
import type { EventPage } from "../papaya/agent_api.ts";
import { isApiError } from "../papaya/api_error.ts";
import { EventStream } from "../papaya/event_stream.ts";
import { Attempt, type AttemptDependencies } from "./sources/events/attempt.ts";
import { ClockWatch } from "./sources/events/clock_watch.ts";
import { Intake } from "./sources/events/intake.ts";
import type { Lane } from "./ledger/queue.ts";
import type { Dependencies } from "./dependencies.ts";
import { CircuitBreaker } from "./breaker.ts";
import { Progress } from "./sources/events/progress.ts";
import { strike } from "./sources/events/record.ts";
import { Releaser } from "./sources/events/releaser.ts";
import { SESSION_PATIENCE_MS } from "./sources/events/wait.ts";

const LANES: readonly Lane[] = ["instruction", "work"];
/** The loop wakes this often, so a much longer gap means that the machine slept. */
const TICK_MS = 5000;
const SLEEP_GAP_MS = 3 * TICK_MS;
/** Pulls that may fail in a row before `--once` gives up, or a listener that is deaf does. */
const PULL_PATIENCE = 3;

export class Listener {
  readonly #deps: AttemptDependencies;
  readonly #stream: EventStream;
  readonly #progress: Progress;
  readonly #alarm: Alarm;
  readonly #clockWatch: ClockWatch;
  readonly #ended = new AbortController();
  /** By subject. */
  readonly #attempts = new Map<string, Attempt>();
  #once = false;
  #draining = false;
  #caughtUp = false;
  #pullFailures = { all: 0, senseless: 0 };
  #lastPullNotedAt = -Infinity;
  #fault: { error: unknown } | undefined;

  constructor(deps: Dependencies) {
    const { api, clock, ledger, limits } = deps;
    this.#alarm = new Alarm(clock);
    this.#clockWatch = new ClockWatch(clock, ledger.fact("lastPullAt"));
    this.#progress = new Progress(deps);
    this.#stream = new EventStream({
      ...{ api, clock },
      since: ledger.fact("position"),
      intervalMs: limits.pollMs,
      signal: this.#ended.signal,
      onPage: (page) => this.#onPage(page),
      onFailure: (error, retryInMs) => this.#onPullFailure(error, retryInMs),
    });
    this.#deps = {
      ...deps,
      intake: new Intake(deps, (notice) => this.#attempts.get(notice.subject)?.hear(notice)),
      pause: new CircuitBreaker(deps),
      releaser: new Releaser(deps, this.#ended.signal),
      catchUp: () => this.#stream.catchUp(),
      onSlotFree: () => this.#alarm.ring(),
    };
  }

  get runningJobs(): number {
    return [...this.#attempts.values()].filter((each) => each.running && each.holdsSlot).length;
  }

  /** The doorbell: pull now. */
  ring(): void {
    this.#stream.wake();
  }

  /** Lets running jobs finish, and takes no more. */
  drain(): void {
    this.#draining = true;
    for (const attempt of this.#attempts.values()) if (!attempt.running) attempt.stop("shutdown");
    this.#alarm.ring();
  }

  /** Stops running jobs too. Their events stay unfinished. */
  stop(): void {
    this.drain();
    for (const attempt of this.#attempts.values()) attempt.stop("shutdown");
  }

  /** Stops, and makes `run()` reject with `error`. */
  readonly fail = (error: unknown): void => {
    this.#fault ??= { error };
    this.stop();
  };

  /** Works until drained or stopped, or with `once` until nothing is left to do. */
  async run({ once = false } = {}): Promise<void> {
    const { signal } = this.#ended;
    this.#once = once;
    this.#followClock();
    await this.#recover();
    const background = [this.#stream.follow(), this.#progress.run(signal)]
      .map((loop) => loop.catch(this.fail));
    while (!this.#draining || this.#attempts.size > 0) {
      let waitMs = TICK_MS;
      try {
        this.#followClock();
        if (!this.#draining) waitMs = Math.min(waitMs, this.#fillSlots());
      } catch (error) {
        this.fail(error);
      }
      await this.#rest(waitMs);
    }
    this.#ended.abort();
    await Promise.all(background);
    if (this.#fault) throw this.#fault.error;
  }

  /** Gives back the leases that an earlier listener died with. */
  async #recover(): Promise<void> {
    const { abandonedJobEnds, ledger, releaser, say } = this.#deps;
    const owed = ledger.leases.all();
    if (owed.length) say("info", `giving back ${counted(owed.length, "lease")} from the last run`);
    await Promise.all(owed.map(async (lease) => {
      const { pid, eventId, subject } = lease;
      if (pid !== null && !await abandonedJobEnds({ ...lease, pid })) {
        say("warning", `process group ${pid} may still be working on ${subject}: its lease stays`);
        return ledger.leases.forget(lease);
      }
      ledger.transaction(() => {
        ledger.leases.settle(lease, lease.decline);
        if (pid === null || !ledger.queue.entry(eventId)) return;
        const startedAt = ledger.history.nthLatestStart(subject, 1) ?? Infinity;
        ledger.queue.discountRun(eventId, (ledger.fact("lastPullAt") ?? 0) - startedAt);
        strike(ledger.queue.event(eventId), "the listener died during its run", this.#deps);
      });
      await releaser.release(lease, lease.decline, true);
    }));
  }

  #followClock(): void {
    const ms = this.#clockWatch.setBackMs();
    if (ms === undefined) return;
    const { ledger, pause, say } = this.#deps;
    say("info", `the clock was set back by ${duration(ms)}`);
    ledger.setBack(ms);
    pause.setBack(ms);
    this.#lastPullNotedAt -= ms;
  }

  /** Starts what can start, and returns how long until more might. */
  #fillSlots(): number {
    const { clock, ledger: { queue }, limits, pause } = this.#deps;
    // Until a pull has worked, the token is unproven and the ledger may be out of date.
    if (!this.#caughtUp) return Infinity;
    const now = clock.now();
    const nextDueAt = queue.wakeDue(now);
    const paused = now < pause.until;
    for (const lane of paused ? [] : LANES) {
      const taken = [...this.#attempts.values()]
        .filter((attempt) => attempt.holdsSlot && attempt.entry.lane === lane).length;
      for (let free = limits.slots[lane] - taken; free > 0; free--) {
        const entry = queue.next(lane, this.#attempts.keys());
        if (!entry) break;
        this.#begin(new Attempt(entry, this.#deps));
      }
    }
    if (this.#once && this.#attempts.size === 0) this.#finishOnce(now, paused);
    return (paused ? pause.until : nextDueAt) - now;
  }

  #finishOnce(now: number, paused: boolean): void {
    const { ledger: { queue }, pause } = this.#deps;
    if (paused && (pause.reason || pause.failedBids >= PULL_PATIENCE)) {
      const waiting = counted(queue.size(), "event");
      const why = pause.reason ?? "Papaya is not answering bids";
      throw new UserError(`Stopped with ${waiting} waiting: ${why}`, {
        hint: "Put that right, then run it again.",
      });
    }
    if (!paused && !queue.hasFirstRunDueBy(now + SESSION_PATIENCE_MS)) this.drain();
  }

  #begin(attempt: Attempt): void {
    const { subject } = attempt.entry;
    this.#attempts.set(subject, attempt);
    attempt.run().catch(this.fail).finally(() => {
      this.#attempts.delete(subject);
      this.#progress.changed();
      this.#alarm.ring();
    });
  }

  async #rest(ms: number): Promise<void> {
    const { clock, onWake, say } = this.#deps;
    const before = clock.now();
    await this.#alarm.wait(ms, this.#ended.signal);
    const gap = clock.now() - before;
    if (gap < SLEEP_GAP_MS) return;
    say("info", `woke after ${duration(gap)} asleep`);
    onWake?.();
    this.ring();
  }

  async #onPage(page: EventPage): Promise<void> {
    const { clock, intake, ledger, say } = this.#deps;
    await intake.take(page);
    if (this.#pullFailures.all) say("good", "Papaya is answering again");
    if (this.#pullFailures.all || clock.now() - this.#lastPullNotedAt >= 1000) {
      ledger.transaction(() => {
        ledger.setFact("lastPullAt", this.#lastPullNotedAt = clock.now());
        ledger.setFact("pullProblem", undefined);
      });
    }
    this.#pullFailures = { all: 0, senseless: 0 };
    this.#caughtUp ||= !page.hasMore;
    this.#progress.changed();
    this.#alarm.ring();
  }

  #onPullFailure(error: unknown, retryInMs: number): void {
    if (isApiError(error, 401)) throw error;
    const failures = this.#pullFailures;
    // An outage ends by itself. A listener that cannot understand or store pages needs a restart.
    const outage = isApiError(error) && !(error.status! < 300);
    failures.senseless = outage ? 0 : failures.senseless + 1;
    if (failures.senseless >= PULL_PATIENCE) {
      throw new UserError(`Events cannot be read: ${messageOf(error)}`, {
        hint: "Check the address and the disk, then start the listener again.",
        code: "pull_broken",
      });
    }
    if (++failures.all >= PULL_PATIENCE && this.#once) throw error;
    this.#deps.ledger.setFact("pullProblem", messageOf(error));
    // A long outage gets a line at its 1st, 2nd, 4th, 8th… failure.
    if (Number.isInteger(Math.log2(failures.all))) {
      const next = `retry in ${duration(retryInMs)}`;
      this.#deps.say("warning", `could not pull events, ${next}: ${messageOf(error)}`);
    }
  }
}
