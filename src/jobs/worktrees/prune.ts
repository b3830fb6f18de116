/**
 * Removing worktrees that are no longer used. One with uncommitted or unpushed work always stays.
 *
 * @module
 */

import { isUserError } from "../../lib/errors.ts";
import { exists } from "../../lib/files.ts";
import type { Git } from "./git.ts";
import { WorktreePlace, type WorktreeRecord } from "./record.ts";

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
async function removeIfSafe(place: WorktreePlace, source: Git, head: string): Promise<boolean> {
  const { base, unfinished } = place.read();
  const landed = [head, ...base ? [base] : []];
  const tip = await source.resolve(`refs/heads/${place.branch}`);
  if (!unfinished && exists(place.path)) {
    const git = source.worktreeAt(place.path);
    const isSaved = await git?.isClean() &&
      await git?.contains([...landed, "--remotes"], ["HEAD", ...tip ? [tip] : []]);
    if (!isSaved) return false;
    // Without --force, git also spares one that is locked or has submodules checked out.
    const { exitCode } = await place.alone(() => source.attempt("worktree", "remove", place.path));
    if (exitCode !== 0) return false;
  } else {
    await place.alone(() => source.attempt("worktree", "remove", "--force", place.path));
  }
  if (tip && (landed.includes(tip) || await source.contains(landed, [tip]))) {
    await place.alone(() => source.attempt("branch", "--delete", "--force", place.branch));
  }
  place.forget();
  return true;
}

/** Prunes one checkout's worktrees in the background, one pass at a time. */
export class Pruner {
  readonly #folder: string;
  readonly #source: Git;
  #passes: Promise<void> = Promise.resolve();
  #isQueued = false;
  /** How many jobs have ended since the latest pass began. */
  #behind = 0;

  constructor(folder: string, source: Git) {
    this.#folder = folder;
    this.#source = source;
  }

  request(): void {
    this.#behind++;
    if (this.#isQueued) return;
    this.#isQueued = true;
    // A pass that fails is simply tried again after the next job.
    this.#passes = this.#passes.then(() => this.#pass()).catch(() => {});
  }

  finished(): Promise<void> {
    return this.#passes;
  }

  /** Quick jobs make worktrees faster than they can be removed, so they must sometimes wait. */
  room(): Promise<void> | undefined {
    return this.#behind > KEPT_COUNT ? this.#passes : undefined;
  }

  async #pass(): Promise<void> {
    this.#isQueued = false;
    this.#behind = 0;
    const all = WorktreePlace.allIn(this.#folder).map((place) => ({ place, record: place.read() }));
    let head: string | undefined;
    for (const { place, record } of dueForPruning(all, Date.now())) {
      using held = await place.hold({ timeoutMs: 0 }).catch((error) => {
        if (!isUserError(error, "locked")) throw error;
      }) ?? undefined;
      if (!held || place.read().usedAt > record.usedAt) continue;
      head ??= await this.#source.run("rev-parse", "HEAD");
      // What git cannot examine may hold work.
      const removed = await removeIfSafe(place, this.#source, head).catch(() => false);
      if (!removed) place.write({ ...place.read(), sparedAt: Date.now() });
    }
  }
}
