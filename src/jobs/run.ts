/**
 * One run of one job, whichever source it came from: enter its directory, run its program, collect
 * its commits.
 *
 * @module
 */

import type { HostRun } from "../hosts/runner/runner.ts";
import { isUserError, messageOf } from "../lib/errors.ts";
import { join } from "../lib/paths.ts";
import { oneLine, randomHex } from "../lib/text.ts";
import { textAt } from "../papaya/events.ts";
import { openBundled, startBundled } from "./bundled.ts";
import { Continuity } from "./command/continuity.ts";
import { runCommand } from "./command/run.ts";
import { jobEnvironment } from "./environment.ts";
import { JobFiles } from "./files.ts";
import { type Closing, hasReassigned, needsPerson, readClosing } from "./finish.ts";
import type { JobHandle, JobResult, JobSpec, Pulse, StopReason } from "./job.ts";
import { recordDispatched } from "./logs/dispatched.ts";
import { jobFolder, JobLog } from "./logs/log.ts";
import { unreadMessages } from "./message.ts";
import { JobProcesses } from "./processes.ts";
import { jobPrompt } from "./prompt.ts";
import { openSandbox } from "./sandbox/sandbox.ts";
import type { JobSetting, Task } from "./setting.ts";
import { subjectFacts } from "./subject_facts.ts";
import { checkWorkingDirectory, directoryWithin } from "./working_directory.ts";
import type { JobDirectory } from "./worktrees/job_directory.ts";

export function runJob(job: JobSpec, setting: JobSetting): JobHandle {
  return new Run(job, setting);
}

class Run implements JobHandle {
  readonly result: Promise<JobResult>;
  readonly takesMessages: boolean;
  readonly #job: JobSpec;
  readonly #setting: JobSetting;
  readonly #files: JobFiles;
  readonly #processes: JobProcesses;
  /** `undefined` if no host is started. */
  readonly #host = Promise.withResolvers<HostRun | undefined>();
  #activity: string | undefined;

  constructor(job: JobSpec, setting: JobSetting) {
    const { input } = job;
    this.takesMessages = "runner" in setting.program;
    this.#job = job;
    this.#setting = setting;
    this.#files = new JobFiles(setting.temporary, "event" in input ? input.leaseId : randomHex(32));
    this.#processes = new JobProcesses(job, setting.guardian);
    this.result = this.#run().catch(failureToStart).then((result) => {
      this.#host.resolve(undefined);
      const reason = this.#processes.stopReason;
      const stopped = reason && result.cause.kind !== "not_ours";
      return stopped ? { ...result, cause: { kind: "stopped", reason } } : result;
    });
  }

  stop(reason: StopReason): void {
    this.#processes.stop(reason);
  }

  async send(text: string): Promise<boolean> {
    return await (await this.#host.promise)?.send(text) ?? false;
  }

  pulse(): Pulse {
    const reported = this.#files.reportedActivity();
    return {
      beat: this.#processes.outputs + (reported?.at ?? 0),
      activity: this.#activity ?? reported?.activity,
      reassigned: hasReassigned(this.#files.finish),
    };
  }

  async #run(): Promise<JobResult> {
    const [job, setting] = [this.#job, this.#setting];
    const { input, jobId } = job;
    const { program, connection: { home } } = setting;
    const { hint, wanted } = directoryOf(job, setting);
    const sessionFile = "event" in input
      ? this.#files.session
      : join(jobFolder(home, jobId), "runner-session-id.txt");
    if ("dispatched" in input) recordDispatched(input.dispatched, setting, wanted, sessionFile);
    if (!wanted) {
      const summary = `working_directory_outside_root: ${oneLine(hint!, 200)}`;
      return { cause: { kind: "not_ours" }, exitCode: -1, summary };
    }
    if ("dispatched" in input) checkWorkingDirectory(wanted, setting.env);

    const continuity = new Continuity(sessionFile, job.conversation);
    using files = this.#files;
    using log = new JobLog({
      home,
      jobId,
      echo: (lines) => setting.echo(jobId, lines),
      intercept: "command" in program ? continuity.intercept : undefined,
    });
    using place = await this.#enter(wanted, Boolean(hint), log);
    const { directory } = place;
    job.onDirectory?.(directory);
    if ("event" in input) files.create(input.event.envelope, await setting.contextBlock());
    else if ("runner" in program) files.create(input.dispatched, await setting.contextBlock());
    const resumed = "event" in input && input.resumed;
    const forModel = "runner" in program ? { eventFile: files.event, resumed } : undefined;
    const prompt = "event" in input
      ? jobPrompt(input.event, input.guidance, forModel)
      : input.dispatched.prompt ?? "";
    const { messages } = "event" in input ? input : {};
    const briefing = place.checkout && await job.briefing?.(place.checkout);
    const task: Task = {
      job,
      setting,
      place,
      files,
      log,
      prompt: [
        prompt,
        forModel && place.briefing,
        briefing,
        messages?.length && unreadMessages(messages),
      ]
        .filter(Boolean).join("\n\n"),
      env: jobEnvironment(job, setting, { directory, sessionFile, files }),
      processes: this.#processes,
    };
    const result = await this.#runProgram(task, continuity).catch(failureToStart);
    const closed = await withUncommitted(
      { ...withClosing(result, readClosing(files.finish)), directory },
      place,
    );
    const ended = await place.collect().then((change) => ({ ...closed, change }), (error) => {
      log.line(`Its commits could not be collected, and stay in ${directory}: ${messageOf(error)}`);
      return closed.cause.kind === "done" ? uncollected(closed) : closed;
    });
    const declined = files.declineReason();
    return declined ? { ...ended, cause: { kind: "not_ours" }, summary: declined } : ended;
  }

  /** Where to run: `wanted`, or its twin in the subject's worktree. */
  #enter(wanted: string, isAskedFor: boolean, log: JobLog): Promise<JobDirectory> {
    const { connection, worktrees } = this.#setting;
    const { supervision } = this.#processes;
    const { input, subject, key } = this.#job;
    return worktrees.enter({
      ...supervision,
      subject,
      key,
      directory: wanted,
      facts: isAskedFor ? undefined : () => subjectFacts(input, connection, supervision.signal),
      onOutput: (text, stream) => {
        this.#processes.outputs++;
        log.push(text, stream);
      },
      note: (text) => log.line(text),
    });
  }

  async #runProgram(task: Task, continuity: Continuity): Promise<JobResult> {
    const { program } = this.#setting;
    const { env, place, files, log } = task;
    if ("command" in program) {
      return await runCommand(
        program.command,
        { ...task, env: { ...env, ...place.env } },
        continuity,
      );
    }
    using sandbox = await openSandbox({
      confinement: program.confinement,
      env,
      workplace: place,
      home: this.#setting.connection.home,
      scratch: files.folder,
      onDenial: ({ text }) => log.line(text),
    });
    Deno.writeTextFileSync(files.context, `\n\n${sandbox.briefing}`, { append: true });
    if (this.#job.interactive) {
      return { cause: { kind: "done" }, exitCode: await openBundled(program, task, sandbox) };
    }
    let conversation: string | undefined;
    const host = startBundled(program, task, sandbox, {
      conversation: (id) => this.#job.onConversation?.(conversation = id),
      activity: (activity) => this.#activity = activity,
    });
    this.#host.resolve(host);
    return { ...await host.result, conversation, denials: sandbox.denials };
  }
}

/** A job's own account counts only if its run ended well. */
function withClosing(result: JobResult, closing: Closing): JobResult {
  const { finish } = closing;
  if (!finish || result.cause.kind !== "done") return { ...result, closing };
  const cause = { kind: needsPerson(finish) ? "question" : "done" } as const;
  return { ...result, closing, cause, summary: finish.summary };
}

/** A job that says it is done may not have committed its change, which nobody would then get. */
async function withUncommitted(result: JobResult, place: JobDirectory): Promise<JobResult> {
  const paths = result.cause.kind === "done" ? await place.uncommitted() : [];
  const count = paths.length;
  return count ? { ...result, uncommitted: { paths: paths.slice(0, 3), count } } : result;
}

/** A run that ended well, but whose work has not arrived. */
function uncollected(result: JobResult): JobResult {
  const summary = "Its commits could not be collected, and stay in its worktree.";
  const closing = { lastPost: result.closing?.lastPost };
  return {
    ...result,
    cause: { kind: "final_fault", fault: "failed" },
    exitCode: 1,
    summary,
    closing,
  };
}

/** `wanted` is absent if the job asks for a directory that is not allowed. */
function directoryOf({ input }: JobSpec, setting: JobSetting): { hint?: string; wanted?: string } {
  const { directory, dispatchedDirectories } = setting;
  const hint = "event" in input
    ? textAt(input.event.envelope, "working_directory_hint") ??
      textAt(input.event.payload, "working_directory_hint")
    : input.dispatched.working_directory_hint;
  const allowed = "event" in input ? setting.worktrees.directories : dispatchedDirectories;
  return { hint, wanted: hint ? directoryWithin(hint, directory, allowed) : directory };
}

/** A bad directory stops one subject. A missing program or a full disk would stop every job. */
function failureToStart(error: unknown): JobResult {
  if (isUserError(error, "repository_unsettled")) {
    const finish = { outcome: "question", summary: error.message } as const;
    return withClosing({ cause: { kind: "done" }, exitCode: -1 }, { finish });
  }
  const own = isUserError(error, "worktree_unusable") ||
    isUserError(error, "working_directory_refused");
  return {
    cause: { kind: "passing_fault", fault: own ? "directory_unusable" : "cannot_start" },
    exitCode: -1,
    summary: isUserError(error) ? `${error.message} ${error.hint}` : messageOf(error),
  };
}
