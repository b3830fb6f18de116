/**
 * One agent's dispatched jobs: finds them, claims one only when there is a slot for it, keeps it
 * alive while it runs, and hands its result to the outbox.
 *
 * @module
 */

import { join } from "pathe";
import { apiOf } from "../../agent/connection.ts";
import type { JobSetting } from "../../jobs/execution.ts";
import { pruneJobLogs } from "../../jobs/job_log.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { Alarm, type Clock, sleep } from "../../lib/clock.ts";
import { isUserError, messageOf } from "../../lib/errors.ts";
import { expandPath } from "../../lib/platform.ts";
import { counted, duration, fileSafe, oneLine } from "../../lib/text.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { type DispatchedJob, JobsApi } from "../../papaya/jobs_api.ts";
import type { Limits } from "../parts.ts";
import type { Setup } from "../setup.ts";
import type { Shutdown } from "../signals.ts";
import { completionOf, type Ending } from "./completion.ts";
import { JobRun, type Workplace } from "./job_run.ts";
import { Outbox } from "./outbox.ts";

const HEARTBEAT_MS = 30_000;
/** How long an exit waits for Papaya to take the last results. The rest go at the next start. */
const LAST_TRY_MS = 5000;
const PAUSE = { firstMs: 60_000, longestMs: 30 * 60_000 };
/** An id names the job's folder, and may be put among a command's arguments. */
const USABLE_ID = /^\w[\w-]{0,199}$/;

export class JobDesk {
  readonly #place: Workplace;
  readonly #api: JobsApi;
  readonly #clock: Clock;
  readonly #limits: Limits;
  readonly #alarm: Alarm;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #refused = new Set<string>();
  #listAt = 0;
  #pausedUntil = 0;
  #unavailable = 0;

  constructor({ connection, flags, world, screen, context, limits }: Setup, setting: JobSetting) {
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
    this.#clock = world.clock;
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

  /**
   * Serves until told to stop, or with `once` until the queue is empty. Rejects on a 401. The
   * caller must hold the connection's listener lock.
   */
  async run(shutdown: Pick<Shutdown, "draining" | "stopping">, once: boolean): Promise<void> {
    const { connection: { home, id }, say } = this.#place;
    const folder = join(home, "job-results", fileSafe(id));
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
        const blocked = this.#waiting.size === 0 || clock.now() < this.#pausedUntil;
        if (once && blocked && this.#running.size === 0) return;
        await this.#alarm.wait(this.#listAt - clock.now(), draining);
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
    const ending = await this.#attempt(job, outbox, stop.signal);
    cancelTimeout?.();
    over.abort();
    const elapsedMs = clock.now() - startedAt;
    const completion = completionOf(job, ending, elapsedMs);
    if (completion.error === null) say("good", `job=${job.id} finished in ${duration(elapsedMs)}`);
    else {say(
        "warning",
        `job=${job.id} failed (${ending.exitCode}): ${oneLine(completion.error, 200)}`,
      );}
    this.#pauseAfter(ending);
    try {
      outbox.send(job.id, completion);
      pruneJobLogs(connection.home, [...this.#running.keys()]);
    } catch (error) {
      say("warning", `job=${job.id} could not be put on disk: ${messageOf(error)}`);
    }
    this.#running.delete(job.id);
    this.#alarm.ring();
  }

  async #attempt(job: DispatchedJob, outbox: Outbox, signal: AbortSignal): Promise<Ending> {
    const failed = (problem: string): Ending => ({ exitCode: -1, output: "", problem });
    try {
      outbox.hold(job.id, completionOf(job, failed("The listener died during this job."), 0));
      return await new JobRun(job, this.#place, signal).run();
    } catch (error) {
      // A bad directory is this job's own trouble. A missing program or a full disk is not.
      const ownFault = signal.aborted ||
        ["working_directory_refused", "worktree_unusable"].some((code) => isUserError(error, code));
      return { ...failed(messageOf(error)), unavailable: !ownFault };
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
