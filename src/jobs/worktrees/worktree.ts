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
import { TOP, type WorktreePlace } from "./record.ts";
import type { Repository } from "./repository.ts";
import { findUntracked, type Untracked } from "./untracked.ts";

interface Part {
  readonly clone: Clone;
  /** The path of the repository that it is a submodule of. */
  readonly parent?: string;
}

export class Worktree {
  readonly place: WorktreePlace;
  readonly top: Clone;
  /** By path, each after its parent: one for every repository that the checkout has. */
  readonly #parts: ReadonlyMap<string, Part>;

  private constructor(place: WorktreePlace, parts: ReadonlyMap<string, Part>) {
    this.place = place;
    this.top = parts.get(TOP)!.clone;
    this.#parts = parts;
  }

  static async at(place: WorktreePlace, repository: Repository): Promise<Worktree> {
    const copied = (): string[] => place.copied.map((path) => join(place.path, path));
    const parts = new Map<string, Part>([[TOP, {
      clone: new Clone(repository, place.path, copied),
    }]]);
    for (const [parent, { clone }] of parts) {
      for (const [path, source] of await clone.source.submodules()) {
        parts.set(join(parent, path), {
          parent,
          clone: new Clone(source, join(clone.root, path), copied),
        });
      }
    }
    return new Worktree(place, parts);
  }

  /** Every repository that it can have, by path. */
  get possibleClones(): [path: string, clone: Clone][] {
    return Array.from(this.#parts, ([path, { clone }]) => [path, clone]);
  }

  get submodules(): string[] {
    return [...this.#parts.keys()].filter((path) => path !== TOP);
  }

  /** The top one, and each submodule that is checked out in it. */
  get clones(): [path: string, clone: Clone][] {
    return this.possibleClones.filter(([path, clone]) => path === TOP || clone.exists);
  }

  /** What it is to get of the checkout's untracked files. */
  async untracked(): Promise<Untracked> {
    const all = await Promise.all(
      this.possibleClones.map(([path, { source }]) => findUntracked(source, path)),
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
    const commits = new Map<string, string>();
    for (const [path, { clone, parent }] of this.#parts) {
      const target = parent ? await this.#recordedFor(path, commits) : commit;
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
      await git.run([
        "checkout",
        "--quiet",
        ...branch && !parent ? ["-B", branch] : ["--detach"],
        target,
      ]);
      commits.set(path, target);
    }
  }

  /** Shows it the person's refs. Whatever it holds now counts as given, so collect first. */
  async showRefs(signal?: AbortSignal): Promise<void> {
    const { place } = this;
    const given = place.readGiven();
    const { base, branch } = place.read();
    for (const [path, clone] of this.clones) {
      const git = await clone.secure(signal);
      const [theirs, head] = await Promise.all([clone.source.refs(), git.resolve("HEAD")]);
      for (
        const name of [
          branch,
          ...Object.values(place.workIn(path).branches).map(({ name }) => name),
        ]
      ) {
        delete theirs[`refs/heads/${name}`];
      }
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
    const commits = new Map<string, string>();
    for (const [path, clone] of this.clones) {
      const commit = await collectClone(
        this.place,
        path,
        clone,
        await this.#recordedFor(path, commits),
      );
      if (commit) commits.set(path, commit);
    }
  }

  /** Whether nothing is changed, staged, stashed or new. Ignored files do not count. */
  async isClean(): Promise<boolean> {
    for (const [, clone] of this.clones) {
      const git = await clone.secure();
      const flags = ["--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"];
      if (await git.run(["status", ...flags]) || await git.resolve("refs/stash")) return false;
    }
    return true;
  }

  /** Whether it may hold work that neither `collect` nor `isClean` can see. */
  async hasHiddenWork(): Promise<boolean> {
    const known = new Set(this.clones.map(([, { root }]) => root));
    for (const [, clone] of this.clones) {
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

  /** Deletes its files, and those of its branches that the checkout has merged. */
  async remove(): Promise<void> {
    const { place } = this;
    place.update({ unfinished: true, uncollected: false, copies: [] });
    await removeTree(place.path);
    place.forgetGiven();
    for (const [path, { source: { git } }] of this.possibleClones) {
      await unpin(git, place.name);
      const work = place.workIn(path);
      for (const [key, branch] of Object.entries(work.branches)) {
        if (!await dropIfMerged(git, branch)) continue;
        delete work.branches[key];
        place.setWork(path, work);
      }
    }
  }

  /** The commit that a submodule's parent names for it, given the parents' `commits`. */
  async #recordedFor(
    path: string,
    commits: ReadonlyMap<string, string>,
  ): Promise<string | undefined> {
    const { parent } = this.#parts.get(path)!;
    const commit = parent && commits.get(parent);
    if (!parent || !commit) return undefined;
    const { git } = this.#parts.get(parent)!.clone.source;
    const entry = await git.run([
      "ls-tree",
      commit,
      "--",
      relative(join("/", parent), join("/", path)),
    ]);
    return /^160000 commit (\w+)/.exec(entry)?.[1];
  }
}
