/**
 * Fills the slots of each lane from the sources, and takes each claim through its run.
 *
 * The order is what keeps the listener's promises. The job's processes are gone before its end is
 * written down. The end is in the ledger before the work is released.
 *
 * @module
 */

import type { JobHandle, JobSpec } from "../jobs/job.ts";
import { watchJob } from "../jobs/watchdog.ts";
import { Alarm, steady } from "../lib/clock.ts";
import { UserError } from "../lib/errors.ts";
import { CircuitBreaker } from "./breaker.ts";
import { ClockWatch } from "./clock_watch.ts";
import type { Dependencies } from "./dependencies.ts";
import { detailOf } from "./report/detail.ts";
import { outcomeOf } from "./retry_policy.ts";
import type { Claim, Lane, Source } from "./source.ts";

/** The longest rest. Each pull ends one too, so an idle listener is seldom woken for this. */
const TICK_MS = 30_000;
/** A rest that overruns by this much means that the machine slept. */
const OVERRUN_MS = 10_000;

export interface RunningJob {
  readonly spec: JobSpec;
  readonly handle: JobHandle;
  /** Resolves once its end has been written down. */
  readonly settled: Promise<void>;
}

export class Scheduler {
  readonly breaker: CircuitBreaker;
  readonly #deps: Dependencies;
  readonly #alarm: Alarm;
  readonly #clockWatch: ClockWatch;
  readonly #draining = new AbortController();
  /** Claims that have not been released, each with its lane while it needs a slot. */
  readonly #claims = new Map<Claim, Lane | undefined>();
  readonly #running = new Set<RunningJob>();
  #pausedAt: number | undefined;
  #sources: readonly Source[] = [];
  #fault: { error: unknown } | undefined;

  constructor(deps: Dependencies) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock);
    this.#clockWatch = new ClockWatch(deps.clock, deps.ledger.fact("lastPullAt"));
    this.breaker = new CircuitBreaker(deps);
  }

  get running(): RunningJob[] {
    return [...this.#running];
  }

  /** Aborts when no more work is to be taken. */
  get draining(): AbortSignal {
    return this.#draining.signal;
  }

  get takesWork(): boolean {
    return !this.draining.aborted && this.pausedSince === undefined;
  }

  /** Since when a person or the breaker has held work back, if either does. */
  get pausedSince(): number | undefined {
    const { isOpen, failing } = this.breaker;
    return this.#pausedAt ?? (isOpen ? failing?.since ?? Infinity : undefined);
  }

  /** A person's pause, or with `undefined` its end. */
  pauseSince(time: number | undefined): void {
    if (time === this.#pausedAt) return;
    this.#pausedAt = time;
    this.#deps.emit({ type: "paused", paused: time !== undefined });
    this.wake();
  }

  slotsTaken(lane: Lane): number {
    return [...this.#claims.values()].filter((each) => each === lane).length;
  }

  /** For a source that may have work. */
  readonly wake = (): void => this.#alarm.ring();

  /** Lets running jobs finish, and takes no more. */
  drain(): void {
    this.#draining.abort();
    this.wake();
  }

  /** Stops running jobs too. Their work stays unfinished. */
  stop(): void {
    this.drain();
    for (const { handle } of this.#running) handle.stop("shutdown");
  }

  /** Stops, and makes `run()` reject with `error`. */
  readonly fail = (error: unknown): void => {
    this.#fault ??= { error };
    this.stop();
  };

  /** Works until drained or stopped, or with `once` until nothing is left to do. */
  async run(sources: readonly Source[]): Promise<void> {
    const ended = new AbortController();
    this.#sources = sources;
    this.#followClock();
    const background = sources.map((source) => source.run(ended.signal).catch(this.fail));
    while (!this.draining.aborted || this.#claims.size > 0) {
      let waitMs = TICK_MS;
      try {
        this.#deps.ledger.requireOnDisk();
        this.#followClock();
        waitMs = Math.min(waitMs, this.#fillSlots());
      } catch (error) {
        this.fail(error);
      }
      await this.#rest(waitMs, ended.signal);
    }
    ended.abort();
    await Promise.all(background);
    if (this.#fault) throw this.#fault.error;
  }

  #followClock(): void {
    const ms = this.#clockWatch.setBackMs();
    if (ms === undefined) return;
    this.#deps.emit({ type: "clock_set_back", ms });
    this.#deps.ledger.setBack(ms);
    this.breaker.setBack(ms);
  }

  /** Starts what can start, and returns how long until more might. */
  #fillSlots(): number {
    const { clock, limits, once } = this.#deps;
    if (this.draining.aborted) return Infinity;
    for (const [lane, slots] of Object.entries(limits.slots) as [Lane, number][]) {
      let free = slots - this.slotsTaken(lane);
      for (const source of this.#sources) {
        for (let claim; free > 0 && this.takesWork && (claim = source.claim(lane)); free--) {
          this.#begin(claim, lane);
        }
      }
    }
    const waits = this.#sources.map((source) => source.tick());
    if (once && this.#claims.size === 0) this.#finishOnce();
    return Math.min(...waits, this.breaker.isOpen ? this.breaker.until - clock.now() : Infinity);
  }

  #finishOnce(): void {
    if (this.#pausedAt !== undefined) {
      throw new UserError("This listener has been paused.", { hint: "Run papaya-agent resume" });
    }
    const { isOpen, failing } = this.breaker;
    if (!isOpen && this.#sources.some((source) => source.expectsMore())) return;
    const waiting = this.#sources.flatMap((source) => source.waiting() ?? []).join(" and ");
    if (!isOpen || !waiting) return this.drain();
    if (!failing) return;
    throw new UserError(`Stopped with ${waiting} waiting: ${failing.reason}`, {
      hint: "Put that right, then run it again.",
    });
  }

  #begin(claim: Claim, lane: Lane): void {
    this.#claims.set(claim, lane);
    // The release follows even if the ledger has failed: it is then the only record of the work.
    this.#work(claim).catch(this.fail).then(() => {
      this.#claims.set(claim, undefined);
      this.wake();
      return claim.release();
    }).catch(this.fail).finally(() => {
      this.#claims.delete(claim);
      this.wake();
    });
  }

  async #work(claim: Claim): Promise<void> {
    const { clock, emit, ledger, limits, program, runJob } = this.#deps;
    const job = await claim.acquire(this.draining);
    if (!job) return;
    const stopwatch = steady(clock);
    const startedAt = stopwatch.now();
    const run = ledger.history.start(job, program, startedAt);
    const start = (): JobHandle => {
      emit({ type: "job_started", job });
      const handle = runJob({
        ...job,
        onDirectory: (directory) =>
          unlessFailing(() => ledger.history.noteDirectory(run, directory)),
        onConversation: (id) => unlessFailing(() => ledger.history.noteConversation(run, id)),
      });
      const runMs = limits.runMs && Math.max(1, limits.runMs - (job.spent?.ms ?? 0));
      watchJob(handle, { ...limits, runMs }, clock, (news) => emit({ ...news, job })).catch(
        this.fail,
      );
      return handle;
    };
    const handle = this.#deps.gate?.(job, start) ?? start();
    const settled = Promise.withResolvers<void>();
    const running = { spec: job, handle, settled: settled.promise };
    using cleanup = new DisposableStack();
    this.#running.add(running);
    cleanup.defer(() => {
      this.#running.delete(running);
      settled.resolve();
    });
    claim.started?.(handle);
    const ran = await handle.result;
    const result = await claim.review?.(ran, this.draining) ?? ran;

    const tookMs = stopwatch.now() - startedAt;
    const fate = this.breaker.judge(job.jobId, result, claim.standing());
    claim.ended(result, fate, tookMs);
    ledger.transaction(() => {
      ledger.history.end(run, outcomeOf(result.cause), detailOf(result), result, tookMs);
      claim.settle?.(result, fate);
      emit({ type: "job_ended", job, result, fate, tookMs });
    });
  }

  async #rest(ms: number, signal: AbortSignal): Promise<void> {
    const { clock, emit } = this.#deps;
    const before = clock.now();
    await this.#alarm.wait(ms, signal);
    const sleptMs = clock.now() - before;
    if (sleptMs < ms + OVERRUN_MS) return;
    emit({ type: "woke", sleptMs });
    for (const source of this.#sources) source.ring();
  }
}

function unlessFailing(write: () => void): void {
  try {
    write();
  } catch {
    // The job's work matters more. Its end will meet the same fault, and report it.
  }
}
