/**
 * Keeping the disk bounded. A worktree with uncommitted work always stays.
 *
 * @module
 */

import type { Checkout } from "../../lib/git.ts";
import { dirname } from "../../lib/paths.ts";
import type { DiskLimits } from "./copies.ts";
import { linkedState } from "./migrate.ts";
import { WorktreePlace, type WorktreeRecord } from "./record.ts";
import { dropIdleCopies } from "./usage.ts";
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

export interface PruneSetting {
  readonly limits: DiskLimits;
  /** Told of a worktree that could not be collected or pruned in the background. */
  onTrouble(path: string, error: unknown): void;
}

/** Collects what a killed listener left, migrates, and prunes. */
export async function pruneAll(
  { folder, checkout }: { folder: string; checkout: Checkout },
  { limits, onTrouble }: PruneSetting,
  load: (place: WorktreePlace) => Promise<Worktree>,
): Promise<void> {
  const all = WorktreePlace.allIn(folder).map((place) => ({ place, record: place.read() }));
  const due = new Set(dueForPruning(all, Date.now()));
  for (const entry of all) {
    const { place, record } = entry;
    const isLinked = !record.branch && linkedState(checkout.commonDir, place.path);
    if (!due.has(entry) && !isLinked && (!record.uncollected || record.sparedAt)) continue;
    using held = await place.holdIfIdle();
    if (!held || place.read().usedAt > record.usedAt) continue;
    try {
      const worktree = await load(place);
      if (place.isReady && place.read().uncollected) {
        await worktree.collect();
        place.update({ uncollected: false });
      }
      if (!due.has(entry)) continue;
      // A name that was once merged is never used again.
      if (await removeIfSafe(worktree) && !place.hasBranch && place.read().merges === 0) {
        place.forget();
        continue;
      }
    } catch (error) {
      onTrouble(place.path, error);
    }
    place.update({ sparedAt: Date.now() });
  }
  await dropIdleCopies(dirname(folder), limits.keptBytes);
}
