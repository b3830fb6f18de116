/**
 * One subject's worktree, with its submodules, for as long as someone holds its place.
 *
 * @module
 */

import { exists, filesIn, remove } from "../../lib/files.ts";
import { join, relative } from "../../lib/paths.ts";
import { isLinkFree, lstat, removeTree } from "../../lib/tree.ts";
import { dropIfMerged, pin, unpin } from "./branches.ts";
import { Clone } from "./clone.ts";
import { collectClone } from "./collect.ts";
import type { Refs } from "./git.ts";
import type { Reader } from "./git_config.ts";
import { TOP, type WorktreePlace } from "./record.ts";
import type { Repository } from "./repository.ts";
import { findUntracked, type Untracked } from "./untracked.ts";

export class Worktree {
  readonly place: WorktreePlace;
  readonly top: Clone;
  /** One for every repository that the checkout has, each after its parent. */
  readonly possibleClones: readonly Clone[];

  private constructor(place: WorktreePlace, clones: readonly Clone[]) {
    this.place = place;
    this.top = clones[0]!;
    this.possibleClones = clones;
  }

  static async at(place: WorktreePlace, repository: Repository): Promise<Worktree> {
    const copied = (): string[] => place.copied.map((path) => join(place.path, path));
    const clones = [new Clone(repository, place.path, copied)];
    for (const parent of clones) {
      for (const [path, source] of await parent.source.submodules()) {
        clones.push(new Clone(source, join(parent.root, path), copied, parent));
      }
    }
    return new Worktree(place, clones);
  }

  get submodules(): string[] {
    return this.possibleClones.slice(1).map(({ path }) => path);
  }

  /** The top one, and each submodule that is checked out in it. */
  get clones(): Clone[] {
    return this.possibleClones.filter((clone) => !clone.parent || clone.exists);
  }

  async openTo(reader: Exclude<Reader, "listener">): Promise<void> {
    for (const clone of this.clones) await clone.openTo(reader);
  }

  /** What it is to get of the checkout's untracked files. */
  async untracked(): Promise<Untracked> {
    const all = await Promise.all(
      this.possibleClones.map(({ path, source }) => findUntracked(source, path)),
    );
    return {
      dependencies: all.flatMap(({ dependencies }) => dependencies),
      included: all.flatMap(({ included }) => included),
    };
  }

  /** Moves it to `commit`, and its submodules to what that names. It makes whatever is missing. */
  async checkOut(
    commit: string,
    { branch, signal }: { branch?: string; signal?: AbortSignal },
  ): Promise<void> {
    const isNew = this.place.read().unfinished;
    const commits = new Map<Clone, string>();
    for (const clone of this.possibleClones) {
      const { parent } = clone;
      const target = parent ? await recordedFor(clone, commits) : commit;
      if (!target || (parent && (await clone.source.git.missing([target])).length > 0)) continue;
      if (!clone.exists) {
        if (!isLinkFree(clone.gitDir) || (!isNew && filesIn(clone.root).length > 0)) continue;
        clone.initialize(target);
      }
      const git = await clone.secure(signal);
      if (!isNew && exists(join(clone.gitDir, "index"))) {
        // A job's index can name any path, and hide an edit.
        remove(join(clone.gitDir, "index"));
        await git.run(["reset", "--quiet"]);
      }
      const onto = branch && !parent ? ["-B", branch] : ["--detach"];
      await git.run(["checkout", "--quiet", ...onto, target]);
      commits.set(clone, target);
    }
  }

  /** Shows it the person's refs. Whatever it holds now counts as given, so collect first. */
  async showRefs(signal?: AbortSignal): Promise<void> {
    const { place } = this;
    const given = place.readGiven();
    const { base, branch } = place.read();
    for (const clone of this.clones) {
      const { path } = clone;
      const git = await clone.secure(signal);
      const [theirs, head] = await Promise.all([clone.source.refs(), git.resolve("HEAD")]);
      const ours = Object.values(place.workIn(path).branches).map(({ name }) => name);
      for (const name of [branch, ...ours]) delete theirs[`refs/heads/${name}`];
      const refs = await clone.showRefs(git, given[path] ?? {}, theirs);
      const jobs = Object.entries(refs).filter(([ref, id]) => theirs[ref] !== id);
      const anchors: Refs = { ...head && { head }, ...path === TOP && base && { base } };
      given[path] = {
        ...theirs,
        // Under names that no ref has, so that they still differ from what was given.
        ...Object.fromEntries(jobs.map(([ref, id]) => [`kept/${ref}`, id])),
        ...anchors,
      };
      await pin(clone.source.git, place.name, anchors);
    }
    place.writeGiven(given);
  }

  async collect(): Promise<void> {
    const commits = new Map<Clone, string>();
    for (const clone of this.clones) {
      const commit = await collectClone(this.place, clone, await recordedFor(clone, commits));
      if (commit) commits.set(clone, commit);
    }
  }

  /** The paths that are changed, staged or new. Ignored files do not count. */
  async uncommitted(): Promise<string[]> {
    const paths = [];
    for (const clone of this.clones) {
      const flags = ["-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty"];
      const entries = await (await clone.secure()).list(["status", "--porcelain", ...flags]);
      paths.push(entries.map((entry) => join(clone.path, entry.slice(3))));
    }
    return paths.flat();
  }

  /** Whether nothing is uncommitted or stashed. */
  async isClean(): Promise<boolean> {
    for (const clone of this.clones) {
      if (await (await clone.secure()).resolve("refs/stash")) return false;
    }
    return (await this.uncommitted()).length === 0;
  }

  /** Whether it may hold work that neither `collect` nor `isClean` can see. */
  async hasHiddenWork(): Promise<boolean> {
    const known = new Set(this.clones.map(({ root }) => root));
    for (const clone of this.clones) {
      if (clone.isRebasing) return true;
      const kept = ["locked", "modules", "worktrees"].map((name) => join(clone.gitDir, name));
      if (kept.some((path) => lstat(path)?.isFile || filesIn(path).length > 0)) return true;
      const git = await clone.secure();
      const hasOtherRepository = (await git.gitlinks())
        .some((path) => !known.has(path) && lstat(path)?.isDirectory && filesIn(path).length > 0);
      if (hasOtherRepository) return true;
    }
    return false;
  }

  /** Deletes its files. */
  async clear(): Promise<void> {
    this.place.update({ unfinished: true, uncollected: false, copies: [] });
    await removeTree(this.place.path);
  }

  /** Deletes its files, and those of its branches that the checkout has merged. */
  async remove(): Promise<void> {
    const { place } = this;
    await this.clear();
    place.forgetGiven();
    for (const { path, source: { git } } of this.possibleClones) {
      await unpin(git, place.name);
      const work = place.workIn(path);
      for (const [key, branch] of Object.entries(work.branches)) {
        if (!await dropIfMerged(git, branch)) continue;
        delete work.branches[key];
        place.setWork(path, work);
      }
    }
  }
}

/** The commit that a submodule's parent names for it, given the parents' `commits`. */
async function recordedFor(
  { parent, root }: Clone,
  commits: ReadonlyMap<Clone, string>,
): Promise<string | undefined> {
  const commit = parent && commits.get(parent);
  if (!commit) return undefined;
  const entry = await parent.source.git.run(["ls-tree", commit, "--", relative(parent.root, root)]);
  return /^160000 commit (\w+)/.exec(entry)?.[1];
}
