/**
 * Worktrees were once linked to the person's repository, where a job could write. Each is given git
 * data of its own, and keeps its files, its index and any merge or rebase that is under way.
 *
 * @module
 */

import { filesIn, readText, remove } from "../../lib/files.ts";
import { checkoutAt } from "../../lib/git.ts";
import { isInside, join, resolve } from "../../lib/paths.ts";
import { copyTree, lstat, removeTree } from "../../lib/tree.ts";
import { TOP } from "./record.ts";
import type { Worktree } from "./worktree.ts";

/** The folder in which the person's repository keeps the state of the linked worktree at `path`. */
export function linkedState(commonDir: string, path: string): string | undefined {
  return filesIn(join(commonDir, "worktrees")).find((state) =>
    lstat(state)?.isDirectory &&
    resolve(state, readText(join(state, "gitdir"))?.trim() ?? "") === join(path, ".git")
  );
}

/** Every step can be repeated, and the old state goes last. */
export async function migrateIfLinked(worktree: Worktree): Promise<void> {
  const { place, top } = worktree;
  const { git, checkout, env } = top.source;
  const state = linkedState(checkout.commonDir, place.path);
  if (!state) return;
  const branch = `papaya/${place.name}`;
  const refs = await top.source.refs();
  const tip = refs[`refs/heads/${branch}`];
  if (tip) {
    place.setWork(TOP, { ...place.workIn(TOP), branches: { "": { name: branch, commit: tip } } });
  }
  if (place.isReady) {
    for (const clone of worktree.possibleClones.toReversed()) {
      const from = clone.parent ? checkoutAt(clone.root)?.gitDir : state;
      if (!from || !isInside(from, state) || clone.exists) continue;
      const draft = `${place.path}.git`;
      await removeTree(draft);
      await copyTree(from, draft, { env });
      remove(clone.gitDir);
      Deno.renameSync(draft, clone.gitDir);
    }
    for (const name of ["objects", "refs"]) {
      Deno.mkdirSync(join(top.gitDir, name), { recursive: true });
    }
    if (worktree.clones.length > 1) await removeTree(join(top.gitDir, "modules"));
    const own = await top.secure();
    for (const ref of [`refs/heads/${branch}`, top.head ?? ""]) {
      if (refs[ref]) await own.run(["update-ref", ref, refs[ref]]);
    }
    delete refs[`refs/heads/${branch}`];
    const base = place.read().base ?? (await git.run(["rev-parse", "HEAD"])).trim();
    place.writeGiven({ [TOP]: { ...refs, base } });
    place.update({ repository: checkout.root, base, branch, uncollected: true });
  }
  await removeTree(state);
}
