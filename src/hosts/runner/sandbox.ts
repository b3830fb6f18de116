/**
 * What a job's shell may touch, whichever host's sandbox enforces it.
 *
 * @module
 */

import { join } from "pathe";
import { existingPath } from "../../lib/paths.ts";
import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { exists, makePrivateDirectory, remove } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import { findProgram, userHome } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import { oneLine } from "../../lib/text.ts";
import type { HostSetting, RunRequest } from "./runner.ts";

export interface Access {
  writable: string[];
  /** Exceptions inside `writable`. */
  readOnly: string[];
  hidden: string[];
  /** A folder for the job's temporary files, among `writable`. */
  temporary: string;
  /** Moves the caches without which common tools fail to where they can be written. */
  env: Record<string, string>;
}

/** `secrets` are the host's own credential files. */
export function accessFor(request: HostSetting, secrets: string[]): Access {
  const { directoryAccess, home, env, scratch, confinement } = request;
  const temporary = join(scratch, "tmp");
  makePrivateDirectory(temporary);
  const caches = ["npm_config_cache", "YARN_CACHE_FOLDER", "UV_CACHE_DIR", "GOCACHE"]
    .filter((name) => !env[name]).map((name) => [name, join(temporary, name)]);
  const homes = [home, join(userHome(env), ".papaya-agent")];
  return {
    writable: [
      ...new Set([...directoryAccess.writable, temporary, ...confinement.allowedFolders ?? []]),
    ],
    readOnly: [...directoryAccess.readOnly],
    hidden: [...new Set([...homes, ...secrets].flatMap((path) => existingPath(path) ?? []))],
    temporary,
    env: Object.fromEntries(caches),
  };
}

/**
 * A sandbox can guard only files that exist. These two would redirect git's settings, so any that
 * a job creates are deleted when the result is disposed of.
 */
export function sweepAfter({ directory, onProgress }: RunRequest): Disposable {
  const checkout = findCheckout(directory);
  const absent = (checkout ? [checkout.commonDir, checkout.gitDir] : [])
    .flatMap((folder) => [join(folder, "commondir"), join(folder, "config.worktree")])
    .filter((path) => !exists(path));
  return {
    [Symbol.dispose]() {
      for (const path of absent.filter(exists)) {
        remove(path);
        onProgress({ text: `Removed ${path}, which a job may not create.` });
      }
    },
  };
}

export function requireHost(
  program: string,
  { env, directory }: { env: Env; directory: string },
  npmPackage: string,
): string {
  const path = findProgram(program, env, directory);
  if (path) return path;
  throw new UserError(`The command "${program}" is not on PATH.`, {
    hint: `Install it (npm install -g ${npmPackage}), or name another command with --run.`,
    code: "harness_missing",
  });
}

export function sandboxUnavailable(problem: string, remedy: string): UserError {
  return new UserError(`Jobs cannot be sandboxed here: ${problem}.`, {
    hint: `${remedy}, or pass --no-sandbox to give jobs all that your account can do.`,
    code: "sandbox_unavailable",
  });
}

/** Runs a trivial command in a sandbox, since containers and some systems forbid making one. */
export async function trySandbox(
  argv: string[],
  { env, directory }: { env: Env; directory: string },
): Promise<void> {
  const { exitCode, stderr } = await capture({ argv, env, cwd: directory });
  if (exitCode === 0) return;
  const reason = oneLine(stderr.trim().split("\n").at(-1) || `status ${exitCode}`, 200);
  throw sandboxUnavailable(
    `a trial failed (${reason})`,
    "On Linux, install bubblewrap and allow unprivileged user namespaces",
  );
}
