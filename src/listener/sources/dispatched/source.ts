/**
 * One agent's dispatched jobs: finds them, claims one only when there is a slot for it, keeps it
 * alive while it runs, and hands its result to the outbox.
 *
 * @module
 */

import { inHome } from "../../../home/home.ts";
import { apiOf } from "../../../agent/connection.ts";
import { pruneJobLogs } from "../../../jobs/logs/log.ts";
import { backoffMs } from "../../../lib/backoff.ts";
import { Alarm, type Clock, sleep, steady } from "../../../lib/clock.ts";
import { isUserError, messageOf, UserError } from "../../../lib/errors.ts";
import { expandPath } from "../../../lib/platform.ts";
import { counted, duration, fileSafe, oneLine } from "../../../lib/text.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import { type DispatchedJob, JobsApi } from "../../../papaya/jobs_api.ts";
import { type History, titleFrom } from "../../ledger/history.ts";
import type { Limits } from "../../dependencies.ts";
import type { Post } from "../../lock.ts";
import { workerName } from "../../config.ts";
import type { Setup } from "../../setup.ts";
import type { Shutdown } from "../../signals.ts";
import { completionOf, type Ending } from "./completion.ts";
import { JobRun, subjectOf, type Workplace } from "./job_run.ts";
import { Outbox } from "./outbox.ts";

const HEARTBEAT_MS = 30_000;
/** How long an exit waits for Papaya to take the last results. The rest go at the next start. */
const LAST_TRY_MS = 5000;
const PAUSE = { firstMs: 60_000, longestMs: 30 * 60_000 };
/** An id names the job's folder, and may be put among a command's arguments. */
const USABLE_ID = /^\w[\w-]{0,199}$/;

export class DispatchedSource {
  readonly #place: Workplace;
  readonly #api: JobsApi;
  readonly #history: History;
  readonly #wallClock: Clock;
  /** For waits, which a wall clock that is set back must not stretch. */
  readonly #clock: Clock;
  readonly #limits: Limits;
  readonly #alarm: Alarm;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #refused = new Set<string>();
  #listAt = 0;
  #pausedUntil = 0;
  #unavailable = 0;

  constructor(
    { connection, flags, world, screen, context, limits }: Setup,
    { setting, ledger }: Post,
  ) {
    const stored = flags.workingDirectory
      ? undefined
      : connection.agent.entry.allowed_working_directories;
    this.#place = {
      ...setting,
      allowed: stored?.map((root) => expandPath(root, world)) ?? [setting.directory],
      say: screen.say,
      refreshContext: context.playbook,
    };
    this.#api = new JobsApi(apiOf(connection).http);
    this.#history = ledger.history;
    this.#wallClock = world.clock;
    this.#clock = steady(world.clock);
    this.#limits = limits;
    this.#alarm = new Alarm(world.clock);
  }

  get runningJobs(): number {
    return this.#running.size;
  }

  /** The doorbell. Without an id, as when the socket opens, the whole queue is read. */
  ring(jobId?: string): void {
    if (jobId === undefined) this.#listAt = 0;
    else this.#waiting.add(jobId);
    this.#alarm.ring();
  }

  /** After a run with `once`, throws if a pause left jobs in the queue. */
  requireNoneLeft(): void {
    if (!this.#unavailable || !this.#waiting.size) return;
    const waiting = counted(this.#waiting.size, "dispatched job");
    throw new UserError(`Stopped with ${waiting} waiting, since any job would fail now.`, {
      hint: "papaya-agent jobs shows why. Put that right, then run it again.",
    });
  }

  /** Serves until told to stop, or with `once` until the queue is empty. Rejects on a 401. */
  async run(shutdown: Pick<Shutdown, "draining" | "stopping">, once: boolean): Promise<void> {
    const { connection: { home, id }, say } = this.#place;
    const folder = inHome(home, "job-results", fileSafe(id));
    const outbox = new Outbox(folder, { api: this.#api, clock: this.#clock, say });
    const [closing, giveUp] = [new AbortController(), new AbortController()];
    const posting = outbox.run(closing.signal, giveUp.signal);
    try {
      await Promise.race([this.#takeJobs(outbox, shutdown, once), posting]);
    } finally {
      await Promise.all(this.#running.values());
      closing.abort();
      const cancel = this.#clock.after(LAST_TRY_MS, () => giveUp.abort());
      await posting.finally(cancel);
      if (outbox.size) say("warning", `${counted(outbox.size, "result")} kept for the next start`);
    }
  }

  async #takeJobs(
    outbox: Outbox,
    { draining, stopping }: Pick<Shutdown, "draining" | "stopping">,
    once: boolean,
  ): Promise<void> {
    const clock = this.#clock;
    for (let failures = 0; !draining.aborted;) {
      try {
        if (clock.now() >= this.#listAt) {
          this.#listAt = clock.now() + this.#limits.pollMs;
          for (const id of await this.#api.queued(draining)) this.#waiting.add(id);
        }
        for (const id of this.#waiting) {
          const full = this.#running.size >= this.#limits.slots.work;
          if (full || draining.aborted || clock.now() < this.#pausedUntil) break;
          const job = await this.#claim(id);
          if (job) this.#running.set(id, this.#work(job, outbox, stopping));
        }
        failures = 0;
        const paused = clock.now() < this.#pausedUntil;
        if (once && (paused || this.#waiting.size === 0) && this.#running.size === 0) return;
        const wakeAt = Math.min(this.#listAt, paused ? this.#pausedUntil : Infinity);
        await this.#alarm.wait(wakeAt - clock.now(), draining);
      } catch (error) {
        if (draining.aborted) return;
        if (!isApiError(error) || error.status === 401 || (once && failures >= 2)) throw error;
        if (++failures === 1) this.#place.say("warning", `could not fetch jobs: ${error.message}`);
        this.#listAt = 0;
        const wait = (error.retryAfterMs ?? 0) + backoffMs(failures, { random: clock.random });
        await sleep(clock, wait, draining);
      }
    }
  }

  /** After a failure the job is found again behind the others, so it cannot block them. */
  async #claim(id: string): Promise<DispatchedJob | undefined> {
    this.#waiting.delete(id);
    if (this.#running.has(id) || this.#refused.has(id)) return undefined;
    if (USABLE_ID.test(id)) return await this.#api.claim(id);
    this.#refused.add(id);
    this.#place.say(
      "warning",
      `left a job unclaimed: its id "${oneLine(id, 80)}" is not a plain name`,
    );
  }

  /** Never rejects. */
  async #work(job: DispatchedJob, outbox: Outbox, stopping: AbortSignal): Promise<void> {
    const { say, connection } = this.#place;
    const clock = this.#clock;
    const { runMs } = this.#limits;
    const stop = new AbortController();
    const over = new AbortController();
    const onStopping = (): void => stop.abort("The listener was stopped.");
    if (stopping.aborted) onStopping();
    stopping.addEventListener("abort", onStopping, { signal: over.signal });
    const cancelTimeout = runMs
      ? clock.after(runMs, () => stop.abort(`The job timed out after ${duration(runMs)}.`))
      : undefined;
    void this.#keepAlive(job.id, over.signal);

    const startedAt = clock.now();
    const { run, ...ending } = await this.#attempt(job, outbox, stop.signal);
    cancelTimeout?.();
    over.abort();
    const elapsedMs = clock.now() - startedAt;
    const completion = completionOf(job, ending, elapsedMs);
    const { error } = completion;
    if (error === null) say("good", `job=${job.id} finished in ${duration(elapsedMs)}`);
    else say("warning", `job=${job.id} failed (${ending.exitCode}): ${oneLine(error, 200)}`);
    this.#pauseAfter(ending);
    try {
      outbox.send(job.id, completion);
      const cutOff = stopping.aborted && ending.exitCode === -1;
      const outcome = error === null ? "succeeded" : cutOff ? "interrupted" : "failed";
      const result = { ...ending, conversation: ending.sessionId };
      if (run) this.#history.end(run, outcome, error ?? "", result, elapsedMs);
      pruneJobLogs(connection.home, this.#history.runningJobIds());
    } catch (error) {
      say("warning", `job=${job.id} could not be put on disk: ${messageOf(error)}`);
    }
    this.#running.delete(job.id);
    this.#alarm.ring();
  }

  /** `run` is its number in the history, if it got that far. */
  async #attempt(
    job: DispatchedJob,
    outbox: Outbox,
    signal: AbortSignal,
  ): Promise<Ending & { run?: number }> {
    let run: number | undefined;
    const failed = (problem: string): Ending => ({ exitCode: -1, output: "", problem });
    try {
      outbox.hold(job.id, completionOf(job, failed("The listener died during this job."), 0));
      const title = titleFrom(job.prompt ?? "") || null;
      const work = { jobId: job.id, subject: subjectOf(job), kind: "dispatched", title };
      run = this.#history.start(work, workerName(this.#place.worker), this.#wallClock.now());
      return { ...await new JobRun(job, this.#place, signal).run(), run };
    } catch (error) {
      // A bad directory is this job's own trouble. A missing program or a full disk is not.
      const ownFault = signal.aborted ||
        ["working_directory_refused", "worktree_unusable"].some((code) => isUserError(error, code));
      return { ...failed(messageOf(error)), unavailable: !ownFault, run };
    }
  }

  async #keepAlive(id: string, over: AbortSignal): Promise<void> {
    while (true) {
      await sleep(this.#clock, HEARTBEAT_MS, over);
      if (over.aborted) return;
      await this.#api.heartbeat(id).catch((error) =>
        this.#place.say("note", `job=${id} heartbeat failed: ${messageOf(error)}`)
      );
    }
  }

  /** A claimed job cannot be given back, so the rest of the queue is spared instead. */
  #pauseAfter({ unavailable }: Ending): void {
    this.#unavailable = unavailable ? this.#unavailable + 1 : 0;
    if (!unavailable) return;
    const wait = backoffMs(this.#unavailable, { ...PAUSE, random: this.#clock.random });
    this.#pausedUntil = this.#clock.now() + wait;
    this.#place.say("warning", `taking no dispatched job for ${duration(wait)}`);
  }
}
