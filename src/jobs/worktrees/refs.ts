/**
 * Which of the person's refs a worktree shows.
 *
 * @module
 */

import type { Refs } from "./git.ts";

export interface RefsToMerge {
  /** What the worktree was last given. */
  readonly given: Refs;
  /** What it has now. */
  readonly current: Refs;
  /** What the person's repository has now. */
  readonly theirs: Refs;
  /** The ref that is checked out, which must not move under its files. */
  readonly head: string | undefined;
}

/** The person's refs as they are now, except where a job has a ref of its own. */
export function mergeRefs({ given, current, theirs, head }: RefsToMerge): Refs {
  const isJobs = ([ref, id]: [string, string]): boolean =>
    ref === head || (id !== given[ref] && !(ref.startsWith("refs/remotes/") && ref in theirs));
  const kept = Object.entries(current).filter(isJobs);
  // Git cannot hold both `a` and `a/b`.
  const fits = ([ref]: [string, string]): boolean =>
    !kept.some(([own]) => own.startsWith(`${ref}/`) || ref.startsWith(`${own}/`));
  return Object.fromEntries([...Object.entries(theirs).filter(fits), ...kept]);
}
