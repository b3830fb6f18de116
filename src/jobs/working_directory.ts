/**
 * Where a job may run.
 *
 * @module
 */

import { type Env, variable } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { pathSyntax, type System } from "../lib/path_syntax.ts";
import { existingPath, isAbsolute, isInside, realPath, resolve, SYSTEM } from "../lib/paths.ts";
import { userHome } from "../lib/platform.ts";

const SYSTEM_FOLDERS = new Set([
  ...["/System", "/Library", "/Applications", "/usr", "/bin", "/sbin", "/private"],
  ...["/etc", "/var", "/tmp"].flatMap((folder) => [folder, `/private${folder}`]),
]);

/** Whether an absolute path is a whole disk, or one of the system's own folders. */
export function isSystemFolder(folder: string, env: Env, system: System = SYSTEM): boolean {
  const { isInside, normalize } = pathSyntax(system, () => "/");
  if (system === "posix") return folder === "/" || SYSTEM_FOLDERS.has(folder);
  const windows = variable(env, "SystemRoot") ?? "C:/Windows";
  const others = ["ProgramFiles", "ProgramFiles(x86)", "ProgramData", "TEMP"]
    .flatMap((name) => variable(env, name) ?? []);
  // Windows shares each drive under its letter and a $. Services keep their files in its Temp.
  return /^([A-Z]:|\/\/[^/]+\/[A-Z]\$)\/$/i.test(normalize(folder)) ||
    isInside(folder, windows) && !isInside(folder, `${windows}/Temp`) ||
    [`${windows}/Temp`, ...others].some((each) => isInside(each, folder));
}

/** The real directory that `hint` names, if it lies in one of `roots`. No roots allow any. */
export function directoryWithin(
  hint: string,
  base: string,
  roots: readonly string[],
): string | undefined {
  const real = existingPath(resolve(base, hint));
  if (!real || !Deno.statSync(real).isDirectory) return undefined;
  const allowed = roots.length === 0 || roots.some((root) => {
    const realRoot = existingPath(root);
    return realRoot !== undefined && isInside(real, realRoot);
  });
  return allowed ? real : undefined;
}

/** The real path of a directory that is fit to be given to jobs. Throws if it is not. */
export function checkWorkingDirectory(path: string, env: Env): string {
  const refuse = (problem: string, code: string): Error =>
    usageError(
      `The working directory ${path} ${problem}.`,
      "Name a project's folder with --working-directory, by its full path.",
      `working_directory_${code}`,
    );
  if (!isAbsolute(path)) throw refuse("is not an absolute path", "not_absolute");
  const real = existingPath(path);
  if (!real) throw refuse("does not exist", "not_found");
  if (!Deno.statSync(real).isDirectory) throw refuse("is not a directory", "not_a_directory");
  const homes = [userHome(env), realPath(userHome(env))];
  const tooWide = (folder: string): boolean =>
    isSystemFolder(folder, env) || homes.some((home) => isInside(home, folder));
  if ([resolve(path), real].some(tooWide)) {
    throw refuse("would give jobs your home or a system folder", "refused");
  }
  return real;
}
