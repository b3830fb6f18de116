/**
 * Our refs in the person's repository. A branch that they have checked out or changed is theirs,
 * and is never moved or deleted.
 *
 * @module
 */

import { filesIn, readText } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import type { Git, Refs } from "./git.ts";
import type { Work } from "./record.ts";

export type Branch = Work["branches"][string];

/** `papaya/<name>`, unless a branch named `papaya` leaves git no room for that. */
export function branchName(refs: Refs, name: string): string {
  return refs["refs/heads/papaya"] ? `papaya-${name}` : `papaya/${name}`;
}

/**
 * What to call the branch of the worktree `name`, which ends in its subject's hash. Another subject
 * may have had the same `wanted`, in another workspace. A branch from before keeps its name.
 */
export function labelFor(refs: Refs, name: string, wanted: string): string {
  const tipOf = (label: string): string | undefined =>
    refs[`refs/heads/${branchName(refs, label)}`];
  const short = wanted.replace(/[^A-Za-z0-9]+/g, "-").replace(/^-|-$/g, "");
  const unique = short + name.slice(name.lastIndexOf("-"));
  const isOwn = [undefined, refs[pinName(name, "head")]].includes(tipOf(short));
  return [name, unique].find(tipOf) ?? (isOwn ? short : unique);
}

const NAMING_BRANCHES = [
  ...["HEAD", "BISECT_START", "rebase-apply/head-name"],
  ...["rebase-merge/head-name", "rebase-merge/update-refs"],
];

/** The branches that a working tree has checked out, or will return to. */
function branchesInUse(gitDir: string): string[] {
  return NAMING_BRANCHES.flatMap((name) => readText(join(gitDir, name))?.split(/\r?\n/) ?? [])
    .map((line) => line.replace(/^(ref: )?refs\/heads\//, ""));
}

/** Before 2.35, `git branch` would move one that another of the person's worktrees is using. */
function isInUse({ checkout: { commonDir } }: Git, name: string): boolean {
  return [commonDir, ...filesIn(join(commonDir, "worktrees"))]
    .some((gitDir) => lstat(gitDir)?.isDirectory && branchesInUse(gitDir).includes(name));
}

/** Puts `commit` on the branch `previous` if that is still ours, else on a new one. */
export async function setBranch(
  git: Git,
  { name, commit }: Branch,
  previous: Branch | undefined,
): Promise<Branch> {
  const flags = ["branch", "--no-track", "--create-reflog"];
  if (previous) {
    const tip = await git.resolve(`refs/heads/${previous.name}`);
    const isOurs = tip === previous.commit && !isInUse(git, previous.name);
    const isMoved = tip === commit ||
      (isOurs && await git.succeeds([...flags, "--force", previous.name, commit]));
    if (isMoved) return { name: previous.name, commit };
  }
  const refs = await git.refs("refs/heads");
  const wanted = branchName(refs, name);
  for (let count = 1;; count++) {
    const candidate = count === 1 ? wanted : `${wanted}-${count}`;
    const clash = Object.entries(refs).find(([ref]) =>
      `${ref}/`.startsWith(`refs/heads/${candidate}/`)
    );
    if (!clash) await git.run([...flags, candidate, commit]);
    // An equal one was made just before a crash.
    if (!clash || clash.join() === `refs/heads/${candidate},${commit}`) {
      return { name: candidate, commit };
    }
  }
}

/** Deletes a branch that is ours and that the checkout has merged. Says whether it is gone. */
export async function dropIfMerged(git: Git, { name, commit }: Branch): Promise<boolean> {
  const tip = await git.resolve(`refs/heads/${name}`);
  if (!tip) return true;
  return tip === commit && !isInUse(git, name) && await git.isAncestor(tip, "HEAD") &&
    await git.succeeds(["branch", "--delete", "--force", name]);
}

export function pinName(name: string, role: string): string {
  return `refs/papaya/${name}/${role}`;
}

/** Keeps `git gc` from deleting commits that the worktree `name` borrows. */
export async function pin(git: Git, name: string, commits: Record<string, string>): Promise<void> {
  const lines = Object.entries(commits).map(([role, id]) => `update ${pinName(name, role)} ${id}`);
  await git.run(["update-ref", "--stdin"], lines);
}

export async function unpin(git: Git, name: string): Promise<void> {
  const refs = Object.keys(await git.refs(pinName(name, "")));
  await git.run(["update-ref", "--stdin"], refs.map((ref) => `delete ${ref}`));
}
