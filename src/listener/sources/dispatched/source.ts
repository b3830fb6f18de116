/**
 * One agent's dispatched jobs as a source. A job is claimed from Papaya only when there is a slot
 * for it, since it cannot be given back.
 *
 * @module
 */

import type { JobResult, JobSpec } from "../../../jobs/job.ts";
import { retryDelayMs } from "../../../lib/backoff.ts";
import { aborted, Alarm, type Clock, sleep, steady } from "../../../lib/clock.ts";
import { counted } from "../../../lib/text.ts";
import { isApiError, mayHaveBeenDone } from "../../../papaya/api_error.ts";
import type { Completion, DispatchedJob, JobsApi } from "../../../papaya/jobs_api.ts";
import type { Dependencies } from "../../dependencies.ts";
import { titleFrom } from "../../ledger/history.ts";
import type { Scheduler } from "../../scheduler.ts";
import type { Claim, Lane, Source } from "../../source.ts";
import { completionOf, failure } from "./completion.ts";

const HEARTBEAT_MS = 30_000;
/** An id names the job's folder, and may be put among a command's arguments. */
const USABLE_ID = /^\w[\w-]{0,199}$/;

export interface DispatchedDependencies extends Dependencies {
  readonly jobsApi: JobsApi;
  /** Whether the listener has nothing else to do, so that a failure to read the queue matters. */
  readonly alone: boolean;
  readonly results: {
    /** Saves what is to be posted if this process does not live to call `send`. */
    hold(jobId: string, completion: Completion): void;
    send(jobId: string, completion: Completion): void;
  };
}

/** A job that Papaya has given us, and that has no result yet. */
interface Taken {
  readonly job: DispatchedJob;
  readonly over: AbortController;
  conversation: string | undefined;
  tries: number;
  tookMs: number;
  costUsd: number;
  /** Set while it waits to be resumed. */
  dueAt?: number;
}

export class DispatchedSource implements Source {
  readonly #deps: DispatchedDependencies;
  readonly #scheduler: Scheduler;
  /** For waits, which a wall clock that is set back must not stretch. */
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #queued = new Set<string>();
  /** By id. `undefined` while it is being claimed, or if it never will be. */
  readonly #taken = new Map<string, Taken | undefined>();
  /** Jobs whose claim got no answer, and so may be ours. */
  readonly #unanswered = new Set<string>();
  #listed = false;
  #failures = 0;
  #retryAt = 0;

  constructor(deps: DispatchedDependencies, scheduler: Scheduler) {
    this.#deps = deps;
    this.#scheduler = scheduler;
    this.#clock = steady(deps.clock);
    this.#alarm = new Alarm(deps.clock);
  }

  /** Without an id, as when the socket opens, the whole queue is read. */
  ring(jobId?: string): void {
    if (jobId === undefined) return this.#alarm.ring();
    this.#queued.add(jobId);
    this.#scheduler.wake();
  }

  async run(ended: AbortSignal): Promise<void> {
    await this.#list().catch(this.#scheduler.fail);
    await aborted(ended);
    for (const taken of this.#resumable()) {
      this.#complete(taken, failure("The listener was stopped."));
    }
    for (const id of this.#unanswered) this.#listAsLost(id);
  }

  claim(lane: Lane): Claim | undefined {
    if (lane !== "dispatched") return undefined;
    const now = this.#clock.now();
    const due = this.#resumable().find(({ dueAt }) => dueAt! <= now);
    if (due) {
      due.dueAt = undefined;
      return this.#claimOf(() => Promise.resolve(due));
    }
    if (now < this.#retryAt) return undefined;
    for (const id of this.#queued) {
      // After a failure the job is found again behind the others, so it cannot block them.
      this.#queued.delete(id);
      if (this.#taken.has(id)) continue;
      this.#taken.set(id, undefined);
      if (USABLE_ID.test(id)) return this.#claimOf(() => this.#take(id));
      this.#deps.emit({ type: "job_refused", id });
    }
  }

  tick(): number {
    const now = this.#clock.now();
    const times = [this.#retryAt, ...this.#resumable().map(({ dueAt }) => dueAt!)];
    return Math.min(...times.filter((time) => time > now)) - now;
  }

  expectsMore(): boolean {
    const trying = this.#failures < 3 && (!this.#listed || this.#queued.size > 0);
    return trying || this.#resumable().length > 0;
  }

  waiting(): string | undefined {
    return this.#queued.size ? counted(this.#queued.size, "dispatched job") : undefined;
  }

  cancel(jobId: string): boolean {
    const taken = this.#resumable().find(({ job }) => job.id === jobId);
    if (taken) this.#complete(taken, failure("The job was cancelled on this machine."));
    return taken !== undefined;
  }

  #resumable(): Taken[] {
    return [...this.#taken.values()].filter((taken) => taken?.dueAt !== undefined) as Taken[];
  }

  async #list(): Promise<void> {
    const { jobsApi, limits } = this.#deps;
    const { draining, wake } = this.#scheduler;
    while (!draining.aborted) {
      try {
        for (const id of await jobsApi.queued(draining)) this.#queued.add(id);
        this.#listed = true;
        if (!this.#queued.size) this.#failures = 0;
      } catch (error) {
        if (!draining.aborted) this.#failed(error);
      }
      wake();
      await this.#alarm.wait(limits.pollMs, draining);
      if (this.#clock.now() < this.#retryAt) {
        await sleep(this.#clock, this.#retryAt - this.#clock.now(), draining);
      }
    }
  }

  #failed(error: unknown): void {
    const { alone, emit, once } = this.#deps;
    if (!isApiError(error) || error.status === 401) throw error;
    if (++this.#failures >= 3 && once && alone) throw error;
    const retryInMs = retryDelayMs(error, this.#failures, { random: this.#clock.random });
    if (this.#failures === 1) {
      emit({ type: "request_failed", request: "fetch_jobs", error, retryInMs });
    }
    this.#retryAt = this.#clock.now() + retryInMs;
    this.#listed = false;
    this.ring();
  }

  async #take(id: string): Promise<Taken | undefined> {
    const { jobsApi, results } = this.#deps;
    let job: DispatchedJob | undefined;
    try {
      job = await jobsApi.claim(id);
      if (!job && this.#unanswered.has(id)) this.#listAsLost(id);
      this.#unanswered.delete(id);
    } catch (error) {
      if (isApiError(error) && mayHaveBeenDone(error)) {
        this.#unanswered.add(id);
        // If the claim went through, Papaya's list will not show it again.
        this.#queued.add(id);
      }
      this.#failed(error);
    }
    if (!job) return void this.#taken.delete(id);
    this.#failures = 0;
    const over = new AbortController();
    const taken = {
      job,
      over,
      conversation: job.runner_session_id,
      tries: 0,
      tookMs: 0,
      costUsd: 0,
    };
    this.#taken.set(id, taken);
    void this.#keepAlive(id, over.signal);
    try {
      results.hold(id, completionOf(job, failure("The listener died during this job."), 0));
    } catch (error) {
      this.#complete(taken, failure("This machine's disk cannot be written."));
      throw error;
    }
    return taken;
  }

  /** Papaya shows a job's prompt only once, and a peer may have it, so it cannot be run or failed. */
  #listAsLost(id: string): void {
    const { clock, emit, ledger: { history }, program } = this.#deps;
    const work = { jobId: id, subject: `job:${id}`, kind: "dispatched", key: null, title: null };
    const run = history.start(work, program, clock.now());
    const why = "the answer to its claim was lost, so it did not run here";
    history.end(run, "interrupted", why, failure(why), 0);
    emit({ type: "claim_lost", id });
  }

  #claimOf(take: () => Promise<Taken | undefined>): Claim {
    let taken: Taken | undefined;
    return {
      acquire: async (draining) => {
        taken = await take();
        if (!taken || !draining.aborted) return taken && specOf(taken);
        this.#complete(taken, failure("The listener was stopped."));
      },
      standing: () => ({ work: "unleased", tries: taken!.tries, ageMs: taken!.tookMs }),
      ended: (result, fate, tookMs) => {
        taken!.tookMs += tookMs;
        taken!.costUsd += result.costUsd ?? 0;
        taken!.conversation = result.conversation ?? taken!.conversation;
        if (fate.next === "end") return this.#complete(taken!, result);
        taken!.tries = fate.tries;
        taken!.dueAt = this.#clock.now() + fate.delayMs;
      },
      release() {},
    };
  }

  #complete({ job, over, tookMs }: Taken, result: JobResult): void {
    over.abort();
    this.#taken.delete(job.id);
    this.#deps.results.send(job.id, completionOf(job, result, tookMs));
  }

  async #keepAlive(id: string, over: AbortSignal): Promise<void> {
    const { emit, jobsApi } = this.#deps;
    while (true) {
      await sleep(this.#clock, HEARTBEAT_MS, over);
      if (over.aborted) return;
      await jobsApi.heartbeat(id)
        .catch((error) => emit({ type: "request_failed", request: "heartbeat", about: id, error }));
    }
  }
}

function specOf({ job, conversation, tookMs, costUsd }: Taken): JobSpec {
  return {
    jobId: job.id,
    // The jobs of one work item share a subject, and so a worktree.
    subject: `job:${job.source_work_item_id || job.id}`,
    kind: "dispatched",
    key: null,
    spent: { ms: tookMs, costUsd },
    title: titleFrom(job.prompt ?? "") || null,
    input: { dispatched: job },
    conversation,
  };
}
