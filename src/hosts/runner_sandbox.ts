/**
 * What a job's shell may touch, whichever host's sandbox enforces it.
 *
 * @module
 */

import { join } from "pathe";
import type { Env } from "../lib/env.ts";
import { UserError } from "../lib/errors.ts";
import { ifExists } from "../lib/files.ts";
import { findCheckout } from "../lib/git.ts";
import { findProgram, userHome } from "../lib/platform.ts";
import { capture } from "../lib/process.ts";
import { oneLine } from "../lib/text.ts";
import type { RunRequest } from "./runner.ts";

export interface Access {
  writable: string[];
  /** Exceptions inside `writable`. */
  readOnly: string[];
  hidden: string[];
}

const exists = (path: string): boolean => ifExists(() => Deno.lstatSync(path)) !== undefined;

/** `secrets` are the host's own credential files. */
export function accessFor({ directory, home, env }: RunRequest, secrets: string[]): Access {
  const homes = new Set([home, join(userHome(env), ".papaya-agent")]);
  const hidden = [...homes, ...secrets].filter(exists);
  const checkout = findCheckout(directory);
  if (!checkout) return { writable: [directory], readOnly: [], hidden };

  const { root, gitDir, commonDir } = checkout;
  const linked = gitDir !== commonDir;
  return {
    writable: [...new Set([directory, commonDir, gitDir])],
    // Git runs what these name, later and outside the sandbox.
    readOnly: [
      ...["hooks", "config", "config.worktree", "modules"].map((name) => join(commonDir, name)),
      ...linked ? [join(root, ".git"), join(gitDir, "commondir"), join(gitDir, "gitdir")] : [],
    ].filter(exists),
    hidden,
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
