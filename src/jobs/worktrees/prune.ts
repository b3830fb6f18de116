/**
 * Keeping the disk bounded. A worktree with uncommitted work always stays.
 *
 * @module
 */

import { filesIn } from "../../lib/files.ts";
import { dirname } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { dropCopies, totalBytes } from "./copies.ts";
import { WorktreePlace, type WorktreeRecord } from "./record.ts";
import type { Worktree } from "./worktree.ts";

const HOUR_MS = 3_600_000;
export const KEPT_COUNT = 20;
export const KEPT_MS = 7 * 24 * HOUR_MS;
/** Looking costs several git commands, so work that was spared is not looked at after every job. */
export const SPARED_MS = 6 * HOUR_MS;

type Use = Pick<WorktreeRecord, "usedAt" | "sparedAt" | "unfinished">;

/** Those that are old, or not among the most recently used. */
export function dueForPruning<T extends { record: Use }>(
  worktrees: readonly T[],
  now: number,
): T[] {
  return worktrees
    .toSorted(({ record: a }, { record: b }) =>
      Number(a.unfinished ?? false) - Number(b.unfinished ?? false) || b.usedAt - a.usedAt
    )
    .filter(({ record }, rank) => rank >= KEPT_COUNT || now - record.usedAt > KEPT_MS)
    .filter(({ record }) => now - (record.sparedAt ?? -Infinity) > SPARED_MS);
}

/** Removes a held worktree unless it has work that cannot be collected, and says whether it did. */
export async function removeIfSafe(worktree: Worktree): Promise<boolean> {
  if (worktree.place.isReady) {
    if (!await worktree.isClean() || await worktree.hasHiddenWork()) return false;
    await worktree.collect();
  }
  await worktree.remove();
  return true;
}

export interface Usage {
  /** How many subjects have one. */
  readonly worktrees: number;
  /** The size of all copies of dependencies, the spares' included. */
  readonly dependencyBytes: number;
}

function foldersIn(top: string): string[] {
  return filesIn(top).filter((folder) => lstat(folder)?.isDirectory);
}

/** `top` holds a folder of worktrees for each checkout. */
export function usageIn(top: string): Usage {
  const folders = foldersIn(top);
  const present = (places: WorktreePlace[]): WorktreePlace[] =>
    places.filter(({ path }) => lstat(path));
  const places = present(folders.flatMap(WorktreePlace.allIn));
  const all = [...places, ...present(folders.map(WorktreePlace.spareIn))];
  return {
    worktrees: places.length,
    dependencyBytes: totalBytes(all.flatMap((place) => place.read().copies)),
  };
}

/** Drops the copies of the worktrees that have been idle longest. A follow-up gets new ones. */
export async function dropIdleCopies(folder: string, keptBytes: number): Promise<void> {
  const top = dirname(folder);
  let excess = usageIn(top).dependencyBytes - keptBytes;
  if (excess <= 0) return;
  const oldestFirst = foldersIn(top).flatMap(WorktreePlace.allIn)
    .map((place) => ({ place, ...place.read() })).filter(({ copies }) => copies.length > 0)
    .sort((a, b) => a.usedAt - b.usedAt);
  for (const { place, copies } of oldestFirst) {
    using held = await place.holdIfIdle();
    if (!held) continue;
    await dropCopies(place, () => true);
    if ((excess -= totalBytes(copies)) <= 0) return;
  }
}
