/**
 * Removing worktrees that are no longer used. One with uncommitted or unpushed work always stays.
 *
 * @module
 */

import type { Env } from "../lib/env.ts";
import { exists } from "../lib/files.ts";
import { checkoutAt } from "../lib/git.ts";
import { Git } from "./worktree_git.ts";
import type { WorktreePlace, WorktreeRecord } from "./worktree_place.ts";

const HOUR_MS = 3_600_000;
export const KEPT_COUNT = 20;
export const KEPT_MS = 7 * 24 * HOUR_MS;
/** Looking costs several git commands, so work that was spared is not looked at after every job. */
export const SPARED_MS = 6 * HOUR_MS;

/** Those that are old, or not among the most recently used. */
export function dueForPruning<T extends { record: WorktreeRecord }>(
  worktrees: readonly T[],
  now: number,
): T[] {
  return worktrees.toSorted((a, b) => b.record.usedAt - a.record.usedAt)
    .filter(({ record }, rank) => rank >= KEPT_COUNT || now - record.usedAt > KEPT_MS)
    .filter(({ record }) => now - (record.sparedAt ?? -Infinity) > SPARED_MS);
}

/**
 * Removes a held worktree unless it has work in it, and says whether it did. A branch with commits
 * of its own stays, so that a follow-up goes on from them.
 */
export async function removeIfSafe(
  place: WorktreePlace,
  source: Git,
  env: Env,
  alone: <T>(action: () => Promise<T>) => Promise<T>,
): Promise<boolean> {
  const { base, unfinished } = place.read();
  const landed = [await source.run("rev-parse", "HEAD"), ...base ? [base] : []];
  const tip = await source.resolve(`refs/heads/${place.branch}`);
  if (!unfinished && exists(place.path)) {
    const checkout = checkoutAt(place.path);
    if (checkout?.commonDir !== source.checkout.commonDir) return false;
    const git = new Git(checkout, env);
    const isSaved = await git.isClean() &&
      await git.contains([...landed, "--remotes"], ["HEAD", ...tip ? [tip] : []]);
    if (!isSaved) return false;
    // Without --force, git also spares one that is locked or has submodules checked out.
    const { exitCode } = await alone(() => source.attempt("worktree", "remove", place.path));
    if (exitCode !== 0) return false;
  } else {
    await alone(() => source.attempt("worktree", "remove", "--force", place.path));
  }
  if (tip && await source.contains(landed, [tip])) {
    await alone(() => source.attempt("branch", "--delete", "--force", place.branch));
  }
  place.forget();
  return true;
}
