/**
 * The one place where paths are joined, split and compared.
 *
 * @module
 */

import { pathSyntax, type System } from "./path_syntax.ts";

export const SYSTEM: System = Deno.build.os === "windows" ? "windows" : "posix";

export const {
  basename,
  dirname,
  extname,
  isAbsolute,
  isInside,
  isSamePath,
  join,
  joinPathList,
  nativePath,
  normalize,
  relative,
  resolve,
  splitPathList,
} = pathSyntax(SYSTEM, Deno.cwd);

/** The path with its links resolved, or `undefined` if it leads nowhere. */
export function existingPath(path: string): string | undefined {
  try {
    return resolve(Deno.realPathSync(path));
  } catch {
    return undefined;
  }
}

/** The path with its links resolved, or as it is if nothing is there yet. */
export function realPath(path: string): string {
  return existingPath(path) ?? resolve(path);
}

/** Whether both lead to the same place, by whatever links or short names. */
export function isSameFile(one: string, other: string): boolean {
  return isSamePath(realPath(one), realPath(other));
}

/** Whether `path` is inside any of `folders`. */
export function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isInside(path, folder));
}

/** The real paths of those of `paths` that lead somewhere. */
export function existingPaths(paths: readonly string[]): string[] {
  return paths.flatMap((path) => existingPath(path) ?? []);
}

/** `paths`, each once, less those that lie inside another. */
export function outermost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  const isBelow = (path: string): boolean =>
    dirname(path) !== path && (all.has(dirname(path)) || isBelow(dirname(path)));
  return [...all].filter((path) => !isBelow(path));
}
