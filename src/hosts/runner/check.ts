/**
 * Whether a host can run jobs on this machine.
 *
 * @module
 */

import { isNewer } from "../../install/versions.ts";
import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { findProgram } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import { oneLine } from "../../lib/text.ts";

/** `checkSandbox` runs meanwhile, and its failure counts second, since an old host may cause it. */
export async function checkHost(
  host: { program: string; label: string; npmPackage: string; oldest: string },
  { env, directory }: { env: Env; directory: string },
  checkSandbox: (path: string) => Promise<void>,
): Promise<void> {
  const path = findProgram(host.program, env, directory);
  if (!path) {
    throw new UserError(`The command "${host.program}" is not on PATH.`, {
      hint: `Install it (npm install -g ${host.npmPackage}), or name another command with --run.`,
      code: "harness_missing",
    });
  }
  const asked = capture({ argv: [path, "--version"], env, cwd: directory });
  const checked = checkSandbox(path);
  await Promise.allSettled([asked, checked]);
  const { exitCode, stdout, stderr } = await asked;
  if (exitCode !== 0) {
    // As when npm has skipped the install script that fetches the real program.
    const reason = oneLine(stderr.trim().split("\n")[0] || `status ${exitCode}`, 200);
    throw new UserError(`${host.label} is on PATH, but does not run: ${reason}`, {
      hint:
        `Run ${host.program} --version to see all that it says, and install it again if need be.`,
      code: "cannot_start",
    });
  }
  const [version] = /\d+\.\d+\.\d+/.exec(stdout) ?? [];
  if (!version || !isNewer(host.oldest, version)) return await checked;
  throw new UserError(`Jobs need ${host.label} ${host.oldest} or later, and this is ${version}.`, {
    hint: `Update it, for example with npm install -g ${host.npmPackage}@latest.`,
    code: "cannot_start",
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

/** Claude Code has no sandbox there, and Codex's is not known to keep the manual's promises. */
export function noSandboxOnWindows(): UserError {
  return sandboxUnavailable("Windows has no sandbox for them", "Listen in WSL 2");
}
