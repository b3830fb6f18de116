/**
 * The person's repository, or one of its submodules, as a worktree needs to know it. Its settings
 * are read once, so each job gets a new one.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { exists, readText } from "../../lib/files.ts";
import { type Checkout, checkoutAt } from "../../lib/git.ts";
import { existingPath, isInside, isSamePath, join, resolve } from "../../lib/paths.ts";
import { expandPath } from "../../lib/platform.ts";
import { Git, type Refs } from "./git.ts";
import { LIST_SETTINGS, parseSettings, type Setting, valueOf } from "./git_config.ts";

export class Repository {
  readonly checkout: Checkout;
  readonly env: Env;
  readonly git: Git;
  readonly settings: readonly Setting[];

  private constructor(git: Git, env: Env, settings: readonly Setting[]) {
    this.checkout = git.checkout;
    this.env = env;
    this.git = git;
    this.settings = settings;
  }

  static async open(checkout: Checkout, env: Env): Promise<Repository> {
    const git = new Git(checkout, env);
    const settings = parseSettings(await git.run(LIST_SETTINGS));
    // Those of the command line are our own.
    return new Repository(git, env, settings.filter(({ scope }) => scope !== "command"));
  }

  get objects(): string {
    return join(this.checkout.commonDir, "objects");
  }

  get lfsObjects(): string {
    return join(this.checkout.commonDir, "lfs/objects");
  }

  get hooks(): string {
    return this.#pathOf("core.hookspath") ?? join(this.checkout.commonDir, "hooks");
  }

  /** Every folder that its objects are in, since it may borrow some itself. */
  objectFolders(): string[] {
    const folders = new Set([this.objects]);
    for (const folder of folders) {
      for (const line of readText(join(folder, "info/alternates"))?.split(/\r?\n/) ?? []) {
        const other = line && existingPath(resolve(folder, line));
        if (other) folders.add(other);
      }
    }
    return [...folders];
  }

  /** The ignore patterns that no commit holds. */
  privateExcludes(): string {
    const configHome = variable(this.env, "XDG_CONFIG_HOME") ?? "~/.config";
    const global = this.#pathOf("core.excludesfile") ?? this.#expand(`${configHome}/git/ignore`);
    return [global, join(this.checkout.commonDir, "info/exclude")]
      .map((path) => readText(path) ?? "").join("\n");
  }

  refs(): Promise<Refs> {
    return this.git.refs("refs/heads", "refs/remotes", "refs/tags");
  }

  /** The submodules that are checked out, by their paths. */
  async submodules(): Promise<Map<string, Repository>> {
    const { root } = this.checkout;
    const found = new Map<string, Repository>();
    if (!exists(join(root, ".gitmodules"))) return found;
    const listed = await this.git.run([...LIST_SETTINGS, "--file", ".gitmodules"]);
    for (const { key, value: path } of parseSettings(listed)) {
      const folder = /^submodule\..+\.path$/.test(key) && existingPath(join(root, path));
      const checkout = folder && !isSamePath(folder, root) && isInside(folder, root) &&
        checkoutAt(folder);
      if (checkout) found.set(path, await Repository.open(checkout, this.env));
    }
    return found;
  }

  #pathOf(key: string): string | undefined {
    const path = valueOf(this.settings, key);
    return path && this.#expand(path) || undefined;
  }

  #expand(path: string): string {
    return expandPath(path, { env: this.env, cwd: this.checkout.root });
  }
}
