import type { Connection } from "../agent/connection.ts";
import type { Confinement } from "../hosts/runner/confinement.ts";
import type { Runner } from "../hosts/runner/runner.ts";
import type { Env } from "../lib/env.ts";
import type { Guardian } from "../lib/guardian.ts";
import type { Targets } from "./delivery/targets.ts";
import type { JobFiles } from "./files.ts";
import type { JobSpec } from "./job.ts";
import type { JobLog } from "./logs/log.ts";
import type { JobProcesses } from "./processes.ts";
import type { JobDirectory } from "./worktrees/job_directory.ts";
import type { WorktreePolicy } from "./worktrees/policy.ts";

export type BundledProgram = { runner: Runner; confinement: Confinement; maxCostUsd?: number };
/** What works on a job: the user's own command, or a host under one of our runners. */
export type JobProgram = { command: readonly string[] } | BundledProgram;

/** What all the jobs of one listener share. */
export interface JobSetting {
  readonly connection: Connection;
  readonly env: Env;
  readonly program: JobProgram;
  /** Jobs run here, unless they ask for another directory that is allowed. */
  readonly directory: string;
  /** Where a dispatched job may ask to run. Empty allows any project folder. */
  readonly dispatchedDirectories: readonly string[];
  /** Where each job gets its private folder. */
  readonly temporary: string;
  readonly guardian: Guardian;
  /** The agent's context as it is now. */
  contextBlock(): Promise<string>;
  readonly worktrees: WorktreePolicy;
  /** Absent unless work is pushed. */
  readonly targets?: Targets;
  /** Gets a job's lines as they are logged. */
  echo(jobId: string, lines: string[]): void;
}

/** A bundled runner's name, or `command`. */
export function programName(program: JobProgram): string {
  return "runner" in program ? program.runner.name : "command";
}

/** A job that is ready for its program. */
export interface Task {
  readonly job: JobSpec;
  readonly setting: JobSetting;
  readonly place: JobDirectory;
  readonly prompt: string;
  readonly env: Env;
  readonly files: JobFiles;
  readonly log: JobLog;
  readonly processes: JobProcesses;
}
