/**
 * A worktree's copies of the checkout's dependencies. They are real copies, since a job may write
 * to them.
 *
 * @module
 */

import * as z from "zod/mini";
import type { Env } from "../../lib/env.ts";
import { exists } from "../../lib/files.ts";
import { dirname, isInside, join, realPath, relative } from "../../lib/paths.ts";
import { copyTree, isLinkFree, lstat, removeTree, walk } from "../../lib/tree.ts";
import { linkOutOf, namesFolder, relink, relocate } from "./relocate.ts";
import type { Dependency } from "./untracked.ts";

const GB = 1e9;

export interface DiskLimits {
  /** Past this total, the copies in idle worktrees are dropped. */
  readonly keptBytes: number;
  /** No copy is made that would leave less than this free. */
  readonly freeBytes: number;
}

export const DISK_LIMITS: DiskLimits = { keptBytes: 10 * GB, freeBytes: 5 * GB };

export const copySchema = z.object({
  path: z.string(),
  isCache: z.boolean(),
  /** Absent while it is being made or removed. */
  stamp: z.optional(z.string()),
  bytes: z.number(),
  /** Its files that still name the folder `from`, in place of `to` in the worktree. */
  toRelocate: z.array(z.object({ file: z.string(), from: z.string(), to: z.string() })),
});

export type Copy = z.infer<typeof copySchema>;

export function totalBytes(copies: readonly Copy[]): number {
  return copies.reduce((total, { bytes }) => total + bytes, 0);
}

/** Where the list of a worktree's copies is kept, so that a crash leaves none unknown. */
export interface CopyList {
  readonly path: string;
  read(): { copies: Copy[] };
  update(change: { copies: Copy[] }): void;
}

export interface CopySetting {
  readonly checkout: string;
  readonly env: Env;
  readonly limits: DiskLimits;
  readonly signal?: AbortSignal;
}

function record(list: CopyList, path: string, copy?: Copy): void {
  const others = list.read().copies.filter((other) => other.path !== path);
  list.update({ copies: copy ? [...others, copy] : others });
}

/** Removes the copies that `isUnwanted` picks, and any that is not whole. */
export async function dropCopies(
  list: CopyList,
  isUnwanted: (copy: Copy) => boolean = () => false,
): Promise<void> {
  for (const copy of list.read().copies.filter((copy) => !copy.stamp || isUnwanted(copy))) {
    const path = join(list.path, copy.path);
    record(list, copy.path, { ...copy, stamp: undefined });
    if (isLinkFree(dirname(path))) await removeTree(path);
    record(list, copy.path);
  }
}

/** Whether something was installed in the checkout since the copy was made. */
export function isOutdated(copy: Copy, wanted: readonly Dependency[]): boolean {
  return !wanted.some(({ path, stamp }) =>
    path === copy.path && (copy.isCache || stamp === copy.stamp)
  );
}

/** Says whether there was room for it. */
async function makeCopy(
  list: CopyList,
  dependency: Dependency,
  setting: CopySetting,
): Promise<boolean> {
  const { checkout, limits, signal } = setting;
  const named = join(checkout, dependency.path);
  // A link to a folder elsewhere would be out of a job's reach, or shared with it.
  const isElsewhere = !isInside(realPath(named), checkout);
  const from = isElsewhere ? realPath(named) : named;
  const moves = [...isElsewhere ? [{ from, to: dependency.path }] : [], {
    from: checkout,
    to: ".",
  }];
  const copy: Copy = { ...dependency, bytes: 0, toRelocate: [] };
  const outward = new Map<string, string>();
  for await (const entry of walk(from)) {
    signal?.throwIfAborted();
    copy.bytes += entry.info.size;
    const file = (): string => join(dependency.path, relative(from, entry.path));
    const target = linkOutOf(entry, [checkout, from]);
    if (target) outward.set(file(), target);
    for (const move of moves.filter(({ from }) => namesFolder(entry, from))) {
      copy.toRelocate.push({ ...move, file: file() });
    }
  }
  const { bavail, bsize } = await (await import("node:fs/promises")).statfs(list.path);
  if (bavail * bsize - copy.bytes < limits.freeBytes) return false;
  record(list, copy.path, { ...copy, stamp: undefined });
  await copyTree(from, join(list.path, dependency.path), setting);
  for (const [file, target] of outward) relink(join(list.path, file), target);
  record(list, copy.path, copy);
  return true;
}

/** Copies those of `wanted` that the worktree lacks. Returns the ones that found no room. */
export async function makeCopies(
  list: CopyList,
  wanted: readonly Dependency[],
  setting: CopySetting,
): Promise<string[]> {
  const skipped = [];
  for (const dependency of wanted) {
    const to = join(list.path, dependency.path);
    // A job may have left a link on the way, which must not lead the copy outside.
    if (lstat(to) || !isLinkFree(to)) continue;
    if (!dependency.isCache && !exists(dirname(to))) continue;
    try {
      if (!await makeCopy(list, dependency, setting)) skipped.push(dependency.path);
    } catch (error) {
      // The person may be building, and a job can do without their cache.
      if (!dependency.isCache || setting.signal?.aborted) throw error;
      await dropCopies(list);
    }
  }
  return skipped;
}

/** Points new copies at the worktree, once that has its final path. */
export function relocateCopies(list: CopyList): void {
  for (const copy of list.read().copies.filter(({ toRelocate }) => toRelocate.length > 0)) {
    record(list, copy.path, { ...copy, stamp: undefined });
    for (const { file, from, to } of copy.toRelocate) {
      relocate(join(list.path, file), from, join(list.path, to));
    }
    record(list, copy.path, { ...copy, toRelocate: [] });
  }
}

/** Copies the files that `.worktreeinclude` names, never over another. A link gives its content. */
export function copyIncluded(files: readonly string[], checkout: string, worktree: string): void {
  for (const file of files) {
    const [from, to] = [join(checkout, file), join(worktree, file)];
    if (lstat(to) || !isLinkFree(to) || !exists(from) || !Deno.statSync(from).isFile) continue;
    Deno.mkdirSync(dirname(to), { recursive: true });
    Deno.copyFileSync(from, to);
  }
}
