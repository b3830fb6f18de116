/**
 * The layouts of a repository from which no worktree could be made.
 *
 * @module
 */

import { usageError } from "../../lib/errors.ts";
import { findProgram } from "../../lib/platform.ts";
import { valueOf } from "./git_config.ts";
import type { Repository } from "./repository.ts";

/** Older ones cannot be told to leave the person's settings out. */
const OLDEST_GIT = [2, 32] as const;

export async function checkLayout(repository: Repository): Promise<void> {
  const { git, env, settings, checkout: { root } } = repository;
  const refuse = (problem: string, remedy: string): Error =>
    usageError(
      `Jobs cannot have worktrees of ${root}: ${problem}.`,
      `${remedy}, or pass --no-worktrees.`,
      "worktrees_unavailable",
    );
  const [major = 0, minor = 0] = (await git.run(["version"])).match(/\d+/g)?.map(Number) ?? [];
  if ((major - OLDEST_GIT[0] || minor - OLDEST_GIT[1]) < 0) {
    throw refuse(
      `git ${major}.${minor} is too old`,
      `Install git ${OLDEST_GIT.join(".")} or later`,
    );
  }
  const isOn = (key: RegExp): boolean =>
    settings.some((setting) => key.test(setting.key) && valueOf(settings, setting.key) === "true");
  if (isOn(/^remote\..+\.promisor$/) && isOn(/^core\.sparsecheckout$/)) {
    throw refuse(
      "it is a sparse checkout of a partial clone, so some files are not on this machine",
      "Run git sparse-checkout disable",
    );
  }
  const lacksLfs = !findProgram("git-lfs", env, root);
  if (!valueOf(settings, "filter.lfs.clean") || !(lacksLfs || valueOf(settings, "lfs.storage"))) {
    return;
  }
  if (!await git.run(["ls-files", ":(attr:filter=lfs)"])) return;
  throw lacksLfs
    ? refuse("it uses Git LFS, and git-lfs is not on PATH", "Install it")
    : refuse("lfs.storage puts its LFS objects where a clone cannot borrow them", "Unset that");
}
