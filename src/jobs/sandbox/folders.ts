/**
 * Reading and filling folders that an earlier job could write in.
 *
 * We are outside the sandbox, so nothing here follows a link that it finds on its way.
 *
 * @module
 */

import { remove } from "../../lib/files.ts";
import { basename, dirname, join } from "../../lib/paths.ts";
import { forceRemove, lstat } from "../../lib/tree.ts";

/** What lies in `folder`. One that is missing or closed to us holds nothing. */
export function entriesOf(folder: string): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(folder)];
  } catch {
    return [];
  }
}

/** Makes each step from `root` down `subpath` a true folder, and returns the last. */
export function makeFolder(root: string, subpath: string): string {
  return subpath.split("/").reduce((parent, name) => {
    const folder = join(parent, name);
    const entry = lstat(folder);
    if (!entry?.isDirectory) {
      remove(folder);
      Deno.mkdirSync(folder, { mode: 0o700 });
    } else if (((entry.mode ?? 0o700) & 0o700) !== 0o700) Deno.chmodSync(folder, 0o700);
    return folder;
  }, root);
}

/** Clears the place at `subpath` below `root` for something new, and returns its path. */
export function clearPath(root: string, subpath: string): string {
  const path = join(makeFolder(root, dirname(subpath)), basename(subpath));
  forceRemove(path);
  return path;
}

/** Shows `source` at `subpath` below `root`. A folder that is there already gains what it lacks. */
export function overlay(root: string, subpath: string, source: string): void {
  const path = join(makeFolder(root, dirname(subpath)), basename(subpath));
  if (!lstat(path)?.isDirectory) return Deno.symlinkSync(source, clearPath(root, subpath));
  for (const { name } of entriesOf(source)) overlay(path, name, join(source, name));
}
