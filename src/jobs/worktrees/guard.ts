/**
 * Git takes the nearest `.git` for its repository. A job that starts below the top could make one
 * with settings of its own, which the host's git would obey outside the sandbox. An empty folder of
 * that name means nothing to git, and can be made read-only.
 *
 * @module
 */

import { dirname, join } from "pathe";
import type { DirectoryAccess } from "../../hosts/runner/runner.ts";
import { filesIn } from "../../lib/files.ts";
import { lstat } from "../../lib/tree.ts";
import { unusable } from "./clone.ts";

/** Guards `directory` and the folders above it, up to `top` or one of the `repositories`. */
export function guardFolders(
  top: string,
  directory: string,
  repositories: readonly string[],
): DirectoryAccess {
  const folders = [];
  for (let at = directory; at !== top && !repositories.includes(at); at = dirname(at)) {
    folders.push(at);
  }
  const guards = folders.map((folder) => join(folder, ".git"));
  for (const guard of guards) {
    if (!lstat(guard)) Deno.mkdirSync(guard);
    if (!lstat(guard)?.isDirectory || filesIn(guard).length > 0) {
      throw unusable(`A job has made a repository of its own at ${guard}.`);
    }
  }
  return { writable: folders, readable: [], readOnly: guards };
}
