/**
 * The running of one job, whether an event started it or Papaya dispatched it: its worktree, its
 * log, and the supervision of a user's command or a bundled runner.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import type { Confinement, Runner, RunReport } from "../hosts/runner/runner.ts";
import type { Env } from "../lib/env.ts";
import type { Guardian } from "../lib/guardian.ts";
import { LineSplitter } from "../lib/lines.ts";
import { isInside } from "../lib/paths.ts";
import { type ProcessOptions, runProcess } from "../lib/process.ts";
import { fillTemplate } from "./command/template.ts";
import { Continuity } from "./command/continuity.ts";
import type { JobFacts } from "./environment.ts";
import type { JobFiles } from "./files.ts";
import { JobLog } from "./logs/log.ts";
import { pinnedRelay } from "./pinned_relay.ts";
import { jobDirectory } from "./worktrees/job_directory.ts";
import type { WorktreePolicy } from "./worktrees/policy.ts";

export type BundledWorker = { runner: Runner; confinement: Confinement };
export type Worker = { command: readonly string[] } | BundledWorker;

/** What all the jobs of one listener share. */
export interface JobSetting {
  readonly connection: Connection;
  readonly env: Env;
  readonly worker: Worker;
  /** Jobs run here, unless they ask for another directory that is allowed. */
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

export type Supervision = Pick<ProcessOptions, "graceMs" | "onStart"> & { signal: AbortSignal };

export interface Task {
  readonly prompt: string;
  readonly directory: string;
  readonly env: Env;
}

type OnOutput = NonNullable<ProcessOptions["onOutput"]>;

/** A runner's output is JSON lines, and one can hold a whole file. */
const RUNNER_LINE_LIMIT = 4 * 1024 * 1024;

export class Execution implements Disposable {
  readonly log: JobLog;
  /** Finds a command's session id. */
  readonly continuity: Continuity;
  /** How many times its programs have printed something. */
  outputs = 0;
  /** What a bundled runner last said it was doing. */
  activity: string | undefined;
  readonly #facts: JobFacts;
  readonly #setting: JobSetting;
  readonly #supervision: Supervision & { guardian: Guardian };
  readonly #held = new DisposableStack();
  #endedByItself = false;

  constructor(facts: JobFacts, setting: JobSetting, { signal, graceMs, onStart }: Supervision) {
    this.#facts = facts;
    this.#setting = setting;
    this.#supervision = { signal, graceMs, onStart, guardian: setting.guardian };
    this.continuity = new Continuity(facts.sessionFile, facts.conversation);
    this.log = this.#held.use(
      new JobLog({
        home: setting.connection.home,
        jobId: facts.jobId,
        echo: (lines) => setting.echo(facts.jobId, lines),
        intercept: "command" in setting.worker ? this.continuity.intercept : undefined,
      }),
    );
  }

  /** Whether it ended because its signal aborted, and not by itself. */
  get stopped(): boolean {
    return this.#supervision.signal.aborted && !this.#endedByItself;
  }

  /** Where to run: `wanted`, or its twin in the subject's worktree, held until disposal. */
  async enter(subject: string, wanted: string): Promise<string> {
    const { directory, worktrees } = this.#setting;
    // Another allowed folder is no part of the repository that the worktrees are made from.
    if (!isInside(wanted, directory)) return wanted;
    const worktree = await worktrees?.enter({
      ...this.#supervision,
      subject,
      directory: wanted,
      onOutput: this.#noticing((text, stream) => this.log.push(text, stream)),
      note: (text) => this.log.line(text),
    });
    return this.#held.use(worktree)?.directory ?? wanted;
  }

  /** Resolves with the exit status. `onOutput` sees all of the output, as the log may not. */
  async runCommand(words: readonly string[], task: Task, onOutput?: OnOutput): Promise<number> {
    const { jobId, workItemId, sessionKey, conversation, sessionFile } = this.#facts;
    const exitCode = await this.#launch({
      ...fillTemplate(words, {
        prompt: task.prompt,
        job_id: jobId,
        work_item_id: workItemId,
        runner_session_key: sessionKey,
        runner_session_id: conversation,
        runner_session_file: sessionFile,
      }),
      cwd: task.directory,
      env: task.env,
      onOutput: (text, stream) => {
        onOutput?.(text, stream);
        this.log.push(text, stream);
      },
    });
    this.log.finish();
    return exitCode;
  }

  runBundled(
    { runner, confinement }: BundledWorker,
    task: Task,
    files: JobFiles,
    onConversation: (id: string) => void,
  ): Promise<RunReport & { unavailable?: string }> {
    const { connection } = this.#setting;
    return runner.start({
      directoryAccess: jobDirectory(task.directory).access,
      ...task,
      ...{ confinement, onConversation },
      contextFile: files.context,
      scratch: files.folder,
      home: connection.home,
      relay: pinnedRelay(connection, task.env),
      conversation: this.#facts.conversation,
      signal: this.#supervision.signal,
      onProgress: ({ text, activity }) => {
        this.activity = activity ?? this.activity;
        this.log.line(text);
      },
      launch: async ({ argv, stdin, env, onLine }) => {
        const lines = new LineSplitter(RUNNER_LINE_LIMIT, onLine);
        let stderrTail = "";
        const exitCode = await this.#launch({
          argv,
          stdin,
          cwd: task.directory,
          env: { ...task.env, ...env },
          onOutput: (text, stream) => {
            if (stream === "stdout") return lines.push(text);
            stderrTail = (stderrTail + text).slice(-4000);
            this.log.push(text, stream);
          },
        });
        lines.end();
        return { exitCode, stderrTail };
      },
    }).result.then((report) => {
      const { cause, summary = "" } = report;
      return {
        ...report,
        unavailable: cause.kind === "passing_fault" ? summary.slice(0, 300) : undefined,
      };
    });
  }

  [Symbol.dispose](): void {
    this.#held.dispose();
  }

  #launch(options: ProcessOptions & { onOutput: OnOutput }): Promise<number> {
    this.#endedByItself = false;
    this.#supervision.signal.throwIfAborted();
    return runProcess({
      ...options,
      ...this.#supervision,
      onExit: () => this.#endedByItself = true,
      onOutput: this.#noticing(options.onOutput),
    });
  }

  #noticing(onOutput: OnOutput): OnOutput {
    return (text, stream) => {
      this.outputs++;
      onOutput(text, stream);
    };
  }
}
