/**
 * What the worktrees on this machine take up, from their records alone.
 *
 * @module
 */

import { filesIn } from "../../lib/files.ts";
import { lstat } from "../../lib/tree.ts";
import type { World } from "../../lib/world.ts";
import { dropCopies, totalBytes } from "./copies.ts";
import { worktreesTop } from "./location.ts";
import { WorktreePlace } from "./record.ts";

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

export function worktreeUsage({ env, cwd }: World): Usage & { folder: string } {
  const folder = worktreesTop(env, cwd);
  return { folder, ...usageIn(folder) };
}

/** Drops the copies of the worktrees that have been idle longest. A follow-up gets new ones. */
export async function dropIdleCopies(top: string, keptBytes: number): Promise<void> {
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
