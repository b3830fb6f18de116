/**
 * Git takes the nearest `.git` for its repository. A job that starts below the top could make one
 * with settings of its own, which the host's git would obey outside the sandbox. A folder of that
 * name with no `HEAD` means nothing to git, and can be made read-only.
 *
 * @module
 */

import type { DirectoryAccess } from "../../hosts/runner/sandbox.ts";
import { filesIn } from "../../lib/files.ts";
import { dirname, isInside, join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { unusable } from "./clone.ts";

/** Whether there is nothing at `path` but folders and empty files, such as a host's placeholders. */
export function isEmptyTree(path: string): boolean {
  const info = lstat(path);
  return info?.isDirectory
    ? filesIn(path).every(isEmptyTree)
    : info?.isFile === true && info.size === 0;
}

/** Guards `directory` and the folders above it, up to the nearest of `repositories`. */
export function guardFolders(directory: string, repositories: readonly string[]): string[] {
  if (repositories.includes(directory)) return [];
  const guard = join(directory, ".git");
  if (!lstat(guard)) Deno.mkdirSync(guard);
  if (!lstat(guard)?.isDirectory || lstat(join(guard, "HEAD"))) {
    throw unusable(`A job has made a repository of its own at ${guard}.`);
  }
  return [guard, ...guardFolders(dirname(directory), repositories)];
}

/**
 * A read-only file is no use if the folder that holds it can be swapped for another. A folder that
 * is named as writable is a mount point, which cannot be.
 */
export function withFoldersFixed(access: DirectoryAccess): DirectoryAccess {
  const above = (path: string): string[] => {
    const folder = dirname(path);
    const isMovable = folder !== path && access.writable.some((top) => isInside(folder, top));
    return isMovable ? [folder, ...above(folder)] : [];
  };
  const writable = new Set([...access.writable, ...access.readOnly.flatMap(above)]);
  return { ...access, writable: [...writable].sort() };
}
