/**
 * One run on one event: its directory, files, variables and log, around a user's command or a
 * bundled runner.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import type { Env } from "../lib/env.ts";
import { isUserError, messageOf } from "../lib/errors.ts";
import type { Guardian } from "../lib/guardian.ts";
import { type ProcessOptions, runProcess } from "../lib/process.ts";
import { oneLine } from "../lib/text.ts";
import { type PapayaEvent, textAt } from "../papaya/events.ts";
import { type BundledWorker, runBundled } from "./bundled_run.ts";
import { fillTemplate } from "./command_template.ts";
import { Continuity } from "./continuity.ts";
import { jobEnvironment } from "./environment.ts";
import { type Job, jobIdOf, type JobResult, type RunningJob } from "./job.ts";
import { JobFiles } from "./job_files.ts";
import { JobLog } from "./job_log.ts";
import { jobPrompt } from "./prompt.ts";
import { directoryWithin } from "./working_directory.ts";
import type { WorktreePolicy } from "./worktree_policy.ts";

export type Worker = { command: readonly string[] } | BundledWorker;

/** What all the jobs of one listener share. */
export interface JobSetting {
  readonly connection: Connection;
  readonly env: Env;
  readonly worker: Worker;
  /** Jobs run here, or below it where an event asks for that. */
  readonly directory: string;
  /** Where each job gets its private folder. */
  readonly temporary: string;
  readonly guardian: Guardian;
  /** The agent's context as it is now. */
  contextBlock(): string;
  /** Absent when the user wants none. */
  readonly worktrees: WorktreePolicy | undefined;
  echo(jobId: string, lines: string[]): void;
}

/** The exit status with which a command says that the work is not this machine's. */
const DECLINED = 75;

export function scratchNameOf(sessionId: string): string {
  return `papaya-job-${sessionId}`;
}

export class EventJob implements RunningJob {
  readonly result: Promise<JobResult>;
  readonly #job: Job;
  readonly #setting: JobSetting;
  readonly #files: JobFiles;
  readonly #continuity: Continuity;
  readonly #log: JobLog;
  #lastOutputAt = Date.now();
  #activity: string | undefined;
  #endedByItself = false;

  constructor(job: Job, setting: JobSetting) {
    this.#job = job;
    this.#setting = setting;
    this.#files = new JobFiles(setting.temporary, scratchNameOf(job.sessionId));
    this.#continuity = new Continuity(this.#files.session, job.conversation);
    const jobId = jobIdOf(job.event.id);
    this.#log = new JobLog({
      home: setting.connection.home,
      jobId,
      echo: (lines) => setting.echo(jobId, lines),
      intercept: "command" in setting.worker ? this.#continuity.intercept : undefined,
    });
    this.result = this.#run().catch(failureToStart)
      .then((result) => ({ ...result, stopped: job.signal.aborted && !this.#endedByItself }));
  }

  pulse(): { at: number; activity: string | undefined } {
    const reported = this.#files.reportedActivity();
    return {
      at: Math.max(this.#lastOutputAt, reported?.at ?? 0),
      activity: this.#activity ?? reported?.activity,
    };
  }

  async #run(): Promise<JobResult> {
    const [job, setting] = [this.#job, this.#setting];
    const hint = directoryHintOf(job.event);
    const wanted = hint
      ? directoryWithin(hint, setting.directory, [setting.directory])
      : setting.directory;
    if (!wanted) {
      return { exitCode: -1, declined: `working_directory_outside_root: ${oneLine(hint!, 200)}` };
    }

    using files = this.#files;
    using log = this.#log;
    using worktree = await setting.worktrees?.enter({
      ...this.#supervision(),
      subject: job.event.subject ?? jobIdOf(job.event.id),
      directory: wanted,
      onOutput: (text, stream) => {
        this.#lastOutputAt = Date.now();
        log.push(text, stream);
      },
      note: (text) => log.line(text),
    });
    const directory = worktree?.directory ?? wanted;
    files.create(job.event.envelope, setting.contextBlock());
    const env = jobEnvironment(setting.env, setting.connection, { job, files, directory });
    const { worker } = setting;
    const report = "command" in worker
      ? await this.#runCommand(worker.command, directory, env)
      : await this.#runBundled(worker, directory, env);
    const declined = files.declineReason() ?? (report.exitCode === DECLINED ? "" : undefined);
    return { ...report, declined, directory };
  }

  async #runCommand(words: readonly string[], cwd: string, env: Env): Promise<JobResult> {
    const job = this.#job;
    const command = fillTemplate(words, {
      prompt: jobPrompt(job.event, job.guidance),
      job_id: jobIdOf(job.event.id),
      work_item_id: env.PAPAYA_WORK_ITEM_ID,
      runner_session_key: env.PAPAYA_RUNNER_SESSION_KEY,
      runner_session_id: job.conversation,
      runner_session_file: this.#files.session,
    });
    const exitCode = await this.#launch({
      ...command,
      cwd,
      env: { ...env, PAPAYA_AGENT_TOKEN: this.#setting.connection.credentials.token() },
      onOutput: (text, stream) => this.#log.push(text, stream),
    });
    this.#log.finish();
    const conversation = this.#continuity.sessionId();
    if (conversation) job.onConversation(conversation);
    return { exitCode, summary: this.#log.lastLine || undefined };
  }

  #runBundled(worker: BundledWorker, directory: string, env: Env): Promise<JobResult> {
    const { event, guidance, conversation, signal, onConversation } = this.#job;
    return runBundled(worker, {
      ...{ directory, env, conversation, signal, onConversation },
      prompt: jobPrompt(event, guidance, { eventFile: this.#files.event }),
      connection: this.#setting.connection,
      files: this.#files,
      log: this.#log,
      onActivity: (activity) => this.#activity = activity,
      launch: (options) => this.#launch(options),
    });
  }

  #supervision(): Pick<ProcessOptions, "signal" | "graceMs" | "onStart" | "guardian"> {
    const { signal, graceMs, onStart } = this.#job;
    return { signal, graceMs, onStart, guardian: this.#setting.guardian };
  }

  #launch(options: ProcessOptions): Promise<number> {
    this.#endedByItself = false;
    this.#job.signal.throwIfAborted();
    return runProcess({
      ...options,
      ...this.#supervision(),
      onExit: () => this.#endedByItself = true,
      onOutput: (text, stream) => {
        this.#lastOutputAt = Date.now();
        options.onOutput?.(text, stream);
      },
    });
  }
}

/** A broken worktree stops one subject. Anything else would stop every job. */
function failureToStart(error: unknown): JobResult {
  return isUserError(error, "worktree_unusable")
    ? { exitCode: -1, summary: `${error.message} ${error.hint}` }
    : { exitCode: -1, unavailable: messageOf(error) };
}

function directoryHintOf({ envelope, payload }: PapayaEvent): string | undefined {
  return textAt(envelope, "working_directory_hint") ?? textAt(payload, "working_directory_hint");
}
