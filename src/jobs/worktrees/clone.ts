/**
 * The git data of a worktree, or of one submodule in it: a clone that borrows the person's objects.
 *
 * A job may have written anything there. So git runs in it only through `secure()`, which first
 * puts back every file that could make git run a program or look elsewhere.
 *
 * @module
 */

import { literalPattern } from "../../hosts/runner/protected_files.ts";
import type { DirectoryAccess } from "../../hosts/runner/sandbox.ts";
import { messageOf, UserError } from "../../lib/errors.ts";
import { exists, filesIn, readText, remove, writeAtomic } from "../../lib/files.ts";
import { existingPaths, isInside, join, relative } from "../../lib/paths.ts";
import { isLinkFree, lstat, walk } from "../../lib/tree.ts";
import { Git, type Refs } from "./git.ts";
import { configFor, type Reader, valueOf } from "./git_config.ts";
import { TOP } from "./record.ts";
import { mergeRefs } from "./refs.ts";
import { replacePath } from "./relocate.ts";
import type { Repository } from "./repository.ts";

/** What we write, and a job may not. Without a `commondir`, a job could add one. */
const OURS = ["config", "commondir", "hooks", "objects/info"];
/** `git fetch` looks for a repository in `.git/.git` first. */
const NEVER_KEPT = [
  ...["config.worktree", "gitdir", "hooks", "info", "shallow", ".git"],
  ...["objects/info/commit-graph", "objects/info/commit-graphs"],
];

/** A fault of one subject's worktree, which must not hold the other subjects up. */
export function unusable(problem: string): UserError {
  const hint = "Take out anything that you need, then delete that folder.";
  return new UserError(problem, { hint, code: "worktree_unusable" });
}

export class Clone {
  readonly source: Repository;
  readonly root: string;
  readonly gitDir: string;
  /** In the worktree. It is `TOP`, unless this is a submodule of `parent`. */
  readonly path: string;
  readonly parent: Clone | undefined;
  readonly #copied: () => string[];

  /** `copied` lists what we put in the worktree that is never to be committed. */
  constructor(source: Repository, root: string, copied: () => string[], parent?: Clone) {
    this.#copied = copied;
    this.source = source;
    this.root = root;
    this.parent = parent;
    this.path = parent ? join(parent.path, relative(parent.root, root)) : TOP;
    this.gitDir = join(root, ".git");
  }

  get exists(): boolean {
    return isLinkFree(this.gitDir) && lstat(join(this.gitDir, "HEAD"))?.isFile === true;
  }

  /** Makes the git data, with no ref and no file checked out. */
  initialize(head: string): void {
    for (const folder of ["objects", "refs/heads"]) {
      Deno.mkdirSync(join(this.gitDir, folder), { recursive: true });
    }
    this.#write("HEAD", `${head}\n`);
  }

  /** Only while no job runs there. */
  async secure(signal?: AbortSignal): Promise<Git> {
    const { root, gitDir, source } = this;
    if (!this.exists) throw unusable(`${root} is no longer a worktree of its repository.`);
    await this.#restore().catch((error) => {
      throw unusable(`The git data of ${root} cannot be put in order: ${messageOf(error)}`);
    });
    return new Git({ root, gitDir, commonDir: gitDir }, source.env, { isolated: true, signal });
  }

  /** Gives it the settings and hooks that a job works with. It must be secure. */
  async openTo(reader: Exclude<Reader, "listener">): Promise<void> {
    const { source, gitDir } = this;
    await this.#removeUnsafe();
    const hooks = this.#hooks();
    const settings = source.settings.map((setting) => {
      const { key, value } = setting;
      if (key === "core.hookspath") return { ...setting, value: hooks };
      const isNearby = /^remote\..+url$/.test(key) && value.startsWith(".");
      return isNearby ? { ...setting, value: join(source.checkout.root, value) } : setting;
    });
    this.#write("config", configFor(reader, settings));
    this.#writeExcludes();
    Deno.mkdirSync(join(gitDir, "hooks"), { recursive: true });
    if (hooks === join(gitDir, "hooks")) this.#copyHooks(source.hooks, hooks);
  }

  get access(): DirectoryAccess {
    const { source, gitDir } = this;
    const hooks = valueOf(source.settings, "core.hookspath") ? [source.hooks] : [];
    const borrowed = [
      ...source.objectFolders(),
      source.lfsObjects,
      ...hooks.filter((folder) => folder === this.#hooks()),
    ];
    return {
      // Named by itself, the folder is a mount point, which cannot be swapped for another.
      writable: [gitDir, join(gitDir, "objects")],
      readable: existingPaths(borrowed),
      readOnly: OURS.map((name) => join(gitDir, name)),
    };
  }

  /** The ref that is checked out, if any. */
  get head(): string | undefined {
    return /^ref: (.+)/.exec(readText(join(this.gitDir, "HEAD")) ?? "")?.[1];
  }

  get isRebasing(): boolean {
    return ["rebase-merge", "rebase-apply"].some((name) => lstat(join(this.gitDir, name)));
  }

  /** Brings the person's refs up to date in it, and returns all that it then has. */
  async showRefs(git: Git, given: Refs, theirs: Refs): Promise<Refs> {
    const found = await git.refs();
    // What it only borrowed, the person may have deleted since.
    const unsure = new Set(Object.values(found)).difference(new Set(Object.values(theirs)));
    const gone = new Set(await git.missing([...unsure]));
    const current = Object.fromEntries(Object.entries(found).filter(([, id]) => !gone.has(id)));
    const refs = mergeRefs({ given, theirs, current, head: this.head });
    // One file for them all: a repository may have thousands of tags.
    const lines = Object.entries(refs).map(([ref, id]) => `${id} ${ref}\n`);
    writeAtomic(join(this.gitDir, "packed-refs"), lines.join(""));
    for await (const { path } of walk(join(this.gitDir, "refs"))) remove(path);
    for (const ref in found) if (!(ref in refs)) remove(join(this.gitDir, "logs", ref));
    return refs;
  }

  async #restore(): Promise<void> {
    const { gitDir, source } = this;
    await this.#removeUnsafe();
    for (const name of NEVER_KEPT) remove(join(gitDir, name));
    this.#write("config", configFor("listener", source.settings));
    this.#write("commondir", ".\n");
    this.#write("objects/info/alternates", `${source.objects}\n`);
    this.#writeExcludes();
    for (const name of ["shallow", "info/attributes"]) {
      const theirs = readText(join(source.checkout.commonDir, name));
      if (theirs !== undefined) this.#write(name, theirs);
    }
  }

  /** Removes links, pipes and stale locks. */
  async #removeUnsafe(): Promise<void> {
    const lfsObjects = join(this.gitDir, "lfs/objects");
    for await (const { path, info } of walk(this.gitDir)) {
      // Git LFS borrows by hard link, through which a job could change the person's copy.
      const isBorrowed = (info.nlink ?? 1) > 1 && isInside(path, lfsObjects) &&
        exists(join(this.source.lfsObjects, relative(lfsObjects, path)));
      if (!info.isFile || isBorrowed || path.endsWith(".lock")) remove(path);
    }
  }

  /** Where the worktree has the person's hooks. */
  #hooks(): string {
    const { hooks, checkout: { root, commonDir } } = this.source;
    if (isInside(hooks, commonDir)) return join(this.gitDir, "hooks");
    return isInside(hooks, root) ? join(this.root, relative(root, hooks)) : hooks;
  }

  #copyHooks(from: string, to: string): void {
    for (const hook of filesIn(from).filter((path) => !path.endsWith(".sample") && exists(path))) {
      const target = join(to, relative(from, hook));
      const { isDirectory, mode } = Deno.statSync(hook);
      if (isDirectory) this.#copyHooks(hook, target);
      else {
        Deno.mkdirSync(to, { recursive: true });
        const content = replacePath(Deno.readFileSync(hook), this.source.checkout.root, this.root);
        Deno.writeFileSync(target, content, { mode: mode ?? undefined });
      }
    }
  }

  #writeExcludes(): void {
    const patterns = this.#copied().filter((path) => isInside(path, this.root))
      .map((path) => `/${literalPattern(relative(this.root, path))}`);
    this.#write("info/exclude", [this.source.privateExcludes(), ...patterns, ""].join("\n"));
  }

  /** Atomic, since the person may be looking around with git. */
  #write(name: string, text: string): void {
    writeAtomic(join(this.gitDir, name), text, { durable: false });
  }
}
