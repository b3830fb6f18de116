/**
 * The layouts of a repository from which no worktree could be made.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { checkoutAt } from "../../lib/git.ts";
import { dirname, join } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { lstat } from "../../lib/tree.ts";
import { smudgingFilters, valueOf } from "./git_config.ts";
import { Repository } from "./repository.ts";

/** Older ones cannot be told to leave the person's settings out. */
const OLDEST_GIT = [2, 32] as const;

/** A file whose stored form is not the one to work on, as with git-crypt. */
async function firstFiltered(
  { git, settings }: Repository,
): Promise<{ path: string; filter: string } | undefined> {
  const filters = smudgingFilters(settings);
  if (filters.length === 0) return undefined;
  const paths = await git.run(["ls-files", "-z"]);
  const listed = await git.run(["check-attr", "-z", "--stdin", "filter"], paths);
  return listed.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)
    .map(([, path, filter]) => ({ path: path!, filter: filter! }))
    .find(({ filter }) => filters.includes(filter));
}

function unavailable(root: string, problem: string, remedy: string): Error {
  return usageError(
    `Jobs cannot have worktrees of ${root}: ${problem}.`,
    `${remedy}, or pass --no-worktrees.`,
    "worktrees_unavailable",
  );
}

/** Throws if `directory` is in a repository that we cannot read, as against one with no commit. */
export async function checkReadable(directory: string, env: Env): Promise<void> {
  const dotGit = join(directory, ".git");
  const checkout = checkoutAt(directory);
  if (checkout) {
    if (findProgram("git", env, directory)) return void await Repository.open(checkout, env);
    throw unavailable(directory, "git is not on PATH", "Install git");
  }
  if (lstat(dotGit)?.isDirectory === false) {
    throw unavailable(
      directory,
      "its .git leads to git data that does not name it in turn",
      'There, run git worktree repair if it was moved, else git config core.worktree "$PWD" ' +
        "with .git as a file",
    );
  }
  if (dirname(directory) !== directory) await checkReadable(dirname(directory), env);
}

export async function checkLayout(repository: Repository): Promise<void> {
  await checkOne(repository);
  for (const submodule of (await repository.submodules()).values()) await checkLayout(submodule);
}

async function checkOne(repository: Repository): Promise<void> {
  const { git, env, settings, checkout: { root } } = repository;
  const refuse = (problem: string, remedy: string): Error => unavailable(root, problem, remedy);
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
  const filtered = await firstFiltered(repository);
  if (filtered) {
    throw refuse(
      `${filtered.path} is checked out through the git filter "${filtered.filter}", which they cannot run`,
      "Listen in a clone that does not have that filter",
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
