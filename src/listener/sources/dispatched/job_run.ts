/**
 * One dispatched job, from its directory and its record on disk to how it ended.
 *
 * @module
 */

import { join } from "pathe";
import { jobEnvironment } from "../../../jobs/environment.ts";
import {
  type BundledWorker,
  Execution,
  type JobSetting,
  type Task,
} from "../../../jobs/execution.ts";
import { JobFiles } from "../../../jobs/files.ts";
import { jobFolder } from "../../../jobs/logs/log.ts";
import { checkWorkingDirectory, directoryWithin } from "../../../jobs/working_directory.ts";
import { toggle } from "../../../lib/env.ts";
import { remove, writeAtomic } from "../../../lib/files.ts";
import { redact } from "../../../lib/redact.ts";
import { counted, length, oneLine, printable, randomHex } from "../../../lib/text.ts";
import type { DispatchedJob } from "../../../papaya/jobs_api.ts";
import type { Say } from "../../dependencies.ts";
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

/** The jobs of one work item share a subject, and so a worktree. */
export function subjectOf(job: DispatchedJob): string {
  return `job:${job.source_work_item_id || job.id}`;
}

export class JobRun {
  readonly #job: DispatchedJob;
  readonly #place: Workplace;
  readonly #signal: AbortSignal;
  readonly #folder: string;
  readonly #sessionFile: string;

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

    const facts = {
      jobId: job.id,
      workItemId: job.source_work_item_id,
      sessionKey: job.runner_session_key,
      conversation: job.runner_session_id,
      sessionFile: this.#sessionFile,
    };
    using execution = new Execution(facts, place, { signal: this.#signal });
    const directory = await execution.enter(subjectOf(job), wanted);
    const env = jobEnvironment(place.env, place.connection, { ...facts, directory });
    const task = { prompt: job.prompt ?? "", directory, env };
    const running = "command" in place.worker
      ? this.#runCommand(execution, place.worker.command, task)
      : this.#runModel(execution, place.worker, task);
    const ending = { ...await running, directory };
    if (!execution.stopped) return ending;
    return { ...ending, exitCode: -1, problem: String(this.#signal.reason), unavailable: false };
  }

  async #runCommand(execution: Execution, words: readonly string[], task: Task): Promise<Ending> {
    const transcript = new Transcript();
    const exitCode = await execution.runCommand(words, task, (text) => transcript.push(text));
    const isMarker = (line: string): boolean => execution.continuity.intercept(line.trimEnd());
    const output = transcript.text().split("\n").filter((line) => !isMarker(line)).join("\n");
    return { exitCode, output, sessionId: execution.continuity.sessionId() };
  }

  async #runModel(execution: Execution, worker: BundledWorker, task: Task): Promise<Ending> {
    const place = this.#place;
    await place.refreshContext();
    using files = new JobFiles(place.temporary, randomHex(32));
    files.create(this.#job, place.contextBlock());
    let sessionId: string | undefined;
    const report = await execution.runBundled(worker, task, files, (id) => sessionId = id);
    const { exitCode, summary: output = "", costUsd, unavailable } = report;
    return { exitCode, output, sessionId, costUsd, unavailable: unavailable !== undefined };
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
