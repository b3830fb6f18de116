import type { Env } from "../lib/env.ts";
import type { JobFiles } from "./files.ts";
import type { JobSpec } from "./job.ts";
import type { JobLog } from "./logs/log.ts";
import type { JobProcesses } from "./processes.ts";
import type { JobSetting } from "./setting.ts";
import type { JobDirectory } from "./worktrees/job_directory.ts";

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
