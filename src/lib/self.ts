/**
 * Which program this is, and where it can be found again.
 *
 * @module
 */

import manifest from "../../deno.json" with { type: "json" };
import { type Env, variable } from "./env.ts";
import { isInside, isSameFile, join, realPath, resolve } from "./paths.ts";
import { binaryName, findProgram, launcherName, userFolders } from "./platform.ts";

export const VERSION: string = manifest.version;
export const PROGRAM = "papaya-agent";

/** The running executable: the compiled binary, or the launcher that sits beside the bundles. */
export function ownExecutable(): string {
  if (!Deno.build.standalone) return join(import.meta.dirname!, launcherName(PROGRAM));
  // Linux adds this to the name of a running program that an update has replaced.
  return resolve(Deno.execPath().replace(/ \(deleted\)$/, ""));
}

export function installFolder(env: Env): string {
  return join(userFolders(env).programs, PROGRAM);
}

/** Where an install puts the executable, which is a launcher if it was built from source. */
export function installedExecutable(env: Env, kind: "binary" | "launcher"): string {
  return join(installFolder(env), "bin", (kind === "binary" ? binaryName : launcherName)(PROGRAM));
}

/**
 * The file that we were started from, if it cannot be relied on to stay: one in the npm package's
 * cache, or a binary that was downloaded and not put on `PATH`.
 */
export function temporaryExecutable(env: Env): string | undefined {
  const cached = variable(env, "PAPAYA_AGENT_SHIM_TARGET");
  if (cached) return resolve(cached);
  if (!Deno.build.standalone || runsFromInstall(env)) return undefined;
  const own = ownExecutable();
  const onPath = findProgram(PROGRAM, env, "/");
  return onPath && isSameFile(onPath, own) ? undefined : own;
}

/** The path to write into anything that outlives this process. `installLasting` makes it true. */
export function lastingExecutable({ env, cwd }: { env: Env; cwd: string }): string {
  const chosen = variable(env, "PAPAYA_AGENT_BIN");
  return chosen ? findProgram(chosen, env, cwd) ?? resolve(cwd, chosen) : usualExecutable(env);
}

/** The installed executable, unless we already run from a place that lasts. */
export function usualExecutable(env: Env): string {
  if (!temporaryExecutable(env) && !runsFromInstall(env)) return ownExecutable();
  return installedExecutable(env, Deno.build.standalone ? "binary" : "launcher");
}

function runsFromInstall(env: Env): boolean {
  return isInside(realPath(ownExecutable()), realPath(installFolder(env)));
}
