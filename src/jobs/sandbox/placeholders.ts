/**
 * On Linux a sandbox keeps a file from being created by mounting over an empty one that nobody may
 * write. A host that is killed leaves those behind, where they would be committed or lock git out.
 *
 * @module
 */

import { remove } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import { join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { entriesOf } from "./folders.ts";

function clear(directory: string): void {
  const folders = [directory, join(directory, ".claude"), findCheckout(directory)?.gitDir ?? []];
  for (const folder of folders.flat().filter((folder) => lstat(folder)?.isDirectory)) {
    for (const { name } of entriesOf(folder)) {
      if (folder === directory && !name.startsWith(".")) continue;
      const entry = lstat(join(folder, name));
      if (entry?.isFile && entry.size === 0 && !(entry.mode! & 0o222)) remove(join(folder, name));
    }
  }
}

/** Clears `directory` of placeholders now, and again when the result is disposed of. */
export function clearPlaceholders(directory: string): Disposable {
  clear(directory);
  const folder = join(directory, ".claude");
  const wasThere = lstat(folder) !== undefined;
  return {
    [Symbol.dispose]() {
      try {
        clear(directory);
        if (wasThere || !lstat(folder)?.isDirectory) return;
        for (const { name, isDirectory } of entriesOf(folder)) {
          if (isDirectory) Deno.removeSync(join(folder, name));
        }
        Deno.removeSync(folder);
      } catch {
        // The job has put something there, or closed the folder. Its result stands all the same.
      }
    },
  };
}
