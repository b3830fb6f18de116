/**
 * One run on one event: its directory, files, variables and log, around a user's command or a
 * bundled runner.
 *
 * @module
 */

import { isUserError, messageOf } from "../lib/errors.ts";
import { oneLine } from "../lib/text.ts";
import { type PapayaEvent, textAt, workItemIdOf } from "../papaya/events.ts";
import { jobEnvironment, type JobFacts } from "./environment.ts";
import { Execution, type JobSetting, type Task } from "./execution.ts";
import { type Job, type JobResult, type RunningJob } from "./job.ts";
import { JobFiles } from "./files.ts";
import { jobPrompt } from "./prompt.ts";
import { directoryWithin } from "./working_directory.ts";

/** The exit status with which a command says that the work is not this machine's. */
const DECLINED = 75;

export class EventJob implements RunningJob {
  readonly result: Promise<JobResult>;
  readonly #job: Job;
  readonly #setting: JobSetting;
  readonly #files: JobFiles;
  readonly #facts: JobFacts;
  readonly #execution: Execution;

  constructor(job: Job, setting: JobSetting) {
    this.#job = job;
    this.#setting = setting;
    this.#files = new JobFiles(setting.temporary, job.sessionId);
    this.#facts = {
      jobId: job.id,
      workItemId: workItemIdOf(job.event),
      sessionKey: job.event.subject,
      conversation: job.conversation,
      sessionFile: this.#files.session,
    };
    this.#execution = new Execution(this.#facts, setting, job);
    this.result = this.#run().catch(failureToStart)
      .then((result) => ({ ...result, stopped: this.#execution.stopped }));
  }

  pulse(): { beat: number; activity: string | undefined } {
    const reported = this.#files.reportedActivity();
    return {
      beat: this.#execution.outputs + (reported?.at ?? 0),
      activity: this.#execution.activity ?? reported?.activity,
    };
  }

  async #run(): Promise<JobResult> {
    const [job, setting, facts] = [this.#job, this.#setting, this.#facts];
    const hint = directoryHintOf(job.event);
    const wanted = hint
      ? directoryWithin(hint, setting.directory, [setting.directory])
      : setting.directory;
    if (!wanted) {
      return { exitCode: -1, declined: `working_directory_outside_root: ${oneLine(hint!, 200)}` };
    }

    using files = this.#files;
    using execution = this.#execution;
    const directory = await execution.enter(job.event.subject ?? facts.jobId, wanted);
    files.create(job.event.envelope, setting.contextBlock());
    const { worker, connection } = setting;
    const env = jobEnvironment(setting.env, connection, { ...facts, directory }, { job, files });
    const forModel = "runner" in worker ? { eventFile: files.event } : undefined;
    const task = { prompt: jobPrompt(job.event, job.guidance, forModel), directory, env };
    const report = "command" in worker
      ? await this.#runCommand(worker.command, task)
      : await execution.runBundled(worker, task, files, job.onConversation);
    const declined = files.declineReason() ?? (report.exitCode === DECLINED ? "" : undefined);
    return { ...report, declined, directory };
  }

  async #runCommand(words: readonly string[], task: Task): Promise<JobResult> {
    const execution = this.#execution;
    const env = { ...task.env, PAPAYA_AGENT_TOKEN: this.#setting.connection.credentials.token() };
    const exitCode = await execution.runCommand(words, { ...task, env });
    const conversation = execution.continuity.sessionId();
    if (conversation) this.#job.onConversation(conversation);
    return { exitCode, summary: execution.log.lastLine || undefined };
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
