/**
 * One dispatched job, from its directory and its record on disk to how it ended.
 *
 * @module
 */

import { join } from "pathe";
import { type BundledWorker, runBundled } from "../../jobs/bundled_run.ts";
import { fillTemplate } from "../../jobs/command_template.ts";
import { Continuity } from "../../jobs/continuity.ts";
import { environmentOf } from "../../jobs/environment.ts";
import type { JobSetting } from "../../jobs/event_job.ts";
import { JobFiles } from "../../jobs/job_files.ts";
import { jobFolder, JobLog } from "../../jobs/job_log.ts";
import { checkWorkingDirectory, directoryWithin } from "../../jobs/working_directory.ts";
import { type Env, toggle } from "../../lib/env.ts";
import { remove, writeAtomic } from "../../lib/files.ts";
import { isInside } from "../../lib/paths.ts";
import { type ProcessOptions, runProcess } from "../../lib/process.ts";
import { redact } from "../../lib/redact.ts";
import { counted, length, oneLine, printable, randomHex } from "../../lib/text.ts";
import type { DispatchedJob } from "../../papaya/jobs_api.ts";
import type { Say } from "../parts.ts";
import type { Ending } from "./completion.ts";
import { Transcript } from "./transcript.ts";

/** What all of one agent's dispatched jobs share. */
export interface Workplace extends JobSetting {
  /** Where a job may ask to run. Empty allows any project folder. */
  readonly allowed: readonly string[];
  readonly say: Say;
  /** Brings `contextBlock()` up to date. */
  refreshContext(): Promise<unknown>;
}

export class JobRun {
  readonly #job: DispatchedJob;
  readonly #place: Workplace;
  readonly #signal: AbortSignal;
  readonly #folder: string;
  readonly #sessionFile: string;
  #endedByItself = false;

  /** `signal` stops the job, and its reason is the sentence that Papaya is told. */
  constructor(job: DispatchedJob, place: Workplace, signal: AbortSignal) {
    this.#job = job;
    this.#place = place;
    this.#signal = signal;
    this.#folder = jobFolder(place.connection.home, job.id);
    this.#sessionFile = join(this.#folder, "runner-session-id.txt");
  }

  /** Throws if nothing could be started. */
  async run(): Promise<Ending> {
    const [job, place] = [this.#job, this.#place];
    const hint = job.working_directory_hint;
    const wanted = hint ? directoryWithin(hint, place.directory, place.allowed) : place.directory;
    this.#record(wanted);
    if (!wanted) {
      const problem = `The directory ${oneLine(hint!, 200)} is not an allowed one on this machine.`;
      return { exitCode: -1, output: "", problem };
    }
    checkWorkingDirectory(wanted, place.env);

    const echo = (lines: string[]): void => place.echo(job.id, lines);
    using log = new JobLog({ home: place.connection.home, jobId: job.id, echo });
    // Another allowed folder is not part of the repository that the worktrees are made from.
    const worktrees = isInside(wanted, place.directory) ? place.worktrees : undefined;
    using worktree = await worktrees?.enter({
      subject: `job:${job.source_work_item_id || job.id}`,
      directory: wanted,
      signal: this.#signal,
      guardian: place.guardian,
      onOutput: (text, stream) => log.push(text, stream),
      note: (text) => log.line(text),
    });
    const directory = worktree?.directory ?? wanted;
    const env = environmentOf(place.env, place.connection, {
      directory,
      jobId: job.id,
      workItemId: job.source_work_item_id,
      sessionKey: job.runner_session_key,
      conversation: job.runner_session_id,
      sessionFile: this.#sessionFile,
    });
    const ending = "command" in place.worker
      ? await this.#runCommand(place.worker.command, directory, env, log)
      : await this.#runModel(place.worker, directory, env, log);
    if (!this.#signal.aborted || this.#endedByItself) return ending;
    return { ...ending, exitCode: -1, problem: String(this.#signal.reason), unavailable: false };
  }

  async #runCommand(words: readonly string[], cwd: string, env: Env, log: JobLog): Promise<Ending> {
    const job = this.#job;
    const command = fillTemplate(words, {
      prompt: job.prompt ?? "",
      job_id: job.id,
      work_item_id: job.source_work_item_id,
      runner_session_key: job.runner_session_key,
      runner_session_id: job.runner_session_id,
      runner_session_file: this.#sessionFile,
    });
    const transcript = new Transcript();
    const exitCode = await this.#launch({
      ...command,
      cwd,
      env,
      onOutput(text, stream) {
        transcript.push(text);
        log.push(text, stream);
      },
    });
    const continuity = new Continuity(this.#sessionFile, job.runner_session_id);
    const lines = transcript.text().split("\n").filter((line) =>
      !continuity.intercept(line.trimEnd())
    );
    return { exitCode, output: lines.join("\n"), sessionId: continuity.sessionId() };
  }

  async #runModel(
    worker: BundledWorker,
    directory: string,
    env: Env,
    log: JobLog,
  ): Promise<Ending> {
    const [job, place] = [this.#job, this.#place];
    await place.refreshContext();
    using files = new JobFiles(place.temporary, `papaya-job-${randomHex(32)}`);
    files.create(job, place.contextBlock());
    let sessionId: string | undefined;
    const { exitCode, summary = "", unavailable } = await runBundled(worker, {
      ...{ directory, env, files, log },
      connection: place.connection,
      prompt: job.prompt ?? "",
      conversation: job.runner_session_id,
      signal: this.#signal,
      onConversation: (id) => sessionId = id,
      launch: (options) => this.#launch(options),
    });
    return { exitCode, output: summary, sessionId, unavailable: unavailable !== undefined };
  }

  #launch(options: ProcessOptions): Promise<number> {
    const [signal, { guardian }] = [this.#signal, this.#place];
    this.#endedByItself = false;
    signal.throwIfAborted();
    return runProcess({ ...options, signal, guardian, onExit: () => this.#endedByItself = true });
  }

  /** Saves and shows what is needed to see why a job ran as it did. */
  #record(directory: string | undefined): void {
    const { id, prompt = "", ...fields } = this.#job;
    const { connection, worker, allowed, env, say, echo } = this.#place;
    const command = "command" in worker ? worker.command : [worker.runner.name];
    const metadata = {
      job_id: id,
      agent_name: connection.agent.name,
      working_directory_hint: fields.working_directory_hint ?? null,
      source_work_item_id: fields.source_work_item_id ?? null,
      runner_session_key: fields.runner_session_key ?? null,
      runner_session_id: fields.runner_session_id ?? null,
      configured_working_directory: this.#place.directory,
      resolved_working_directory: directory ?? null,
      allowed_working_directories: allowed,
      command,
      prompt_chars: length(prompt),
    };
    const save = (name: string, text: string): void =>
      writeAtomic(join(this.#folder, name), redact(text), { durable: false });
    save("prompt.md", prompt);
    save("metadata.json", JSON.stringify(metadata, null, 2));
    remove(this.#sessionFile);

    const size = counted(metadata.prompt_chars, "character");
    say("info", `job=${id} for @${connection.agent.ref}, ${size}: ${oneLine(redact(prompt), 120)}`);
    say("note", `job=${id} prompt in ${join(this.#folder, "prompt.md")}`);
    const asked = fields.working_directory_hint
      ? ` (asked for ${fields.working_directory_hint}; allowed: ${allowed.join(", ") || "any"})`
      : "";
    say(
      "note",
      `job=${id} runs ${JSON.stringify(command)} in ${directory ?? "no directory"}${asked}`,
    );
    if (toggle(env, "PAPAYA_AGENT_LOG_FULL_PROMPT")) {
      echo(id, printable(redact(prompt)).split("\n"));
    }
  }
}
