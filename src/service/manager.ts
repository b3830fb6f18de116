/**
 * What we need from the system's service manager.
 *
 * @module
 */

import type { Env } from "../lib/env.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { capture, type Captured } from "../lib/process.ts";
import { oneLine } from "../lib/text.ts";

export const DEFAULT_NAME = "default";

export interface Service {
  readonly name: string;
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** For a manager that keeps no log of its own. */
  readonly logFile: string;
}

/** A service whose file has been written. */
export interface Installed {
  readonly name: string;
  readonly file: string;
}

export interface ServiceState {
  readonly pid: number | undefined;
  /** In the manager's own words. */
  readonly detail: string;
  /** What starts it afresh from this state. */
  readonly restartCommand: readonly string[];
}

export interface ServiceManager {
  /** The status with which a service ends without being started again. */
  readonly giveUpStatus: number;
  /** Where a service's file may be. A new one goes in the first. */
  folders(env: Env): string[];
  fileName(name: string): string;
  /** Matches what `fileName` gives, and captures the name unless it is the default. */
  readonly filePattern: RegExp;
  /** Those that a person's terminal can read, but a service cannot. */
  closedFolders(env: Env): string[];
  /** The text of its file, and what to tell the person about when it runs. */
  define(service: Service, env: Env): Promise<{ text: string; lifetime: string }>;
  /** Starts it now and at each login, in place of a running one. */
  start(service: Installed, env: Env): Promise<void>;
  /** Safe when it is not running. */
  stop(name: string, env: Env): Promise<void>;
  state(service: Installed, env: Env): Promise<ServiceState>;
  logCommand(name: string, logFile: string): string[];
}

/** Runs the manager's own program. A status outside `fine` throws. */
export async function control(argv: string[], env: Env, fine = [0]): Promise<Captured> {
  const fail = (problem: string): UserError =>
    new UserError(problem, {
      hint: "Try it from a login session. Under another supervisor, run papaya-agent listen.",
      code: "service_manager",
    });
  const done = await capture({ argv, env, cwd: "/", timeoutMs: 120_000 }).catch((error) => {
    throw isUserError(error, "cannot_start") ? fail(error.message) : error;
  });
  if (fine.includes(done.exitCode)) return done;
  throw fail(`${argv.join(" ")} failed: ${oneLine(done.stderr, 300) || done.exitCode}`);
}
