/**
 * Working in the person's own folder.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { withGitSettings } from "../../hosts/runner/sandbox.ts";
import type { Env } from "../../lib/env.ts";
import { exists, readText, remove, writeAtomic } from "../../lib/files.ts";
import { type Checkout, checkoutAt, findCheckout } from "../../lib/git.ts";
import { isInside, join } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { randomHex } from "../../lib/text.ts";
import { isLinkFree, lstat } from "../../lib/tree.ts";
import { SANDBOXED_SETTINGS } from "./git_config.ts";
import { accessIn, checkGuardable, type Repositories } from "./in_place_access.ts";
import type { DirectoryRequest, JobDirectory } from "./job_directory.ts";
import { folderName } from "./location.ts";
import { Repository } from "./repository.ts";

/** How far below a folder other repositories are looked for. */
const DEPTH = 3;

/** The repositories below `folder`. */
export function checkoutsBelow(folder: string, depth = DEPTH): Checkout[] {
  if (depth === 0) return [];
  try {
    return Array.from(Deno.readDirSync(folder))
      .filter(({ name, isDirectory }) => isDirectory && ![".git", "node_modules"].includes(name))
      .map(({ name }) => join(folder, name))
      .flatMap((inner) => [checkoutAt(inner) ?? [], checkoutsBelow(inner, depth - 1)].flat());
  } catch (error) {
    // What we cannot read, a job cannot either.
    if (error instanceof Deno.errors.PermissionDenied) return [];
    throw error;
  }
}

/**
 * `git status` goes into each repository that the index records, and obeys its settings. The file
 * `listing` names those from before a job, and outlasts a listener that is killed.
 */
async function disableAdded(
  { git, checkout }: Repository,
  listing: string,
  note: DirectoryRequest["note"],
): Promise<void> {
  const known = readText(listing)?.split("\0");
  if (!known) return;
  for (const path of (await git.gitlinks()).filter((root) => !known.includes(root))) {
    const dotGit = join(path, ".git");
    // No job can write there, so the person has added this one since.
    const isSubmodule = isInside(
      checkoutAt(path)?.gitDir ?? "/",
      join(checkout.commonDir, "modules"),
    );
    if (!isLinkFree(path) || !lstat(dotGit) || isSubmodule) continue;
    const renamed = `${dotGit}-${randomHex(8)}`;
    Deno.renameSync(dotGit, renamed);
    note(
      `The job added a repository, whose settings your git would obey. Its data is now ${renamed}.`,
    );
  }
  remove(listing);
}

/** `known` are the folders below `directory` that have a `.git`. */
async function repositoriesAt(
  directory: string,
  env: Env,
): Promise<Repositories & { known: string[] }> {
  if (!findProgram("git", env, directory)) return { own: undefined, nested: [], known: [] };
  const checkout = findCheckout(directory);
  const own = checkout && await Repository.open(checkout, env);
  const submodules = (await own?.git.gitlinks() ?? []).filter((root) => lstat(join(root, ".git")));
  const known = [...new Set([...submodules, ...checkoutsBelow(directory).map(({ root }) => root)])];
  const nested = await Promise.all(
    known.flatMap((root) => checkoutAt(root) ?? []).map((inner) => Repository.open(inner, env)),
  );
  return { own, nested, known };
}

/** Throws a `UserError` if no sandboxed job could work in `directory`. */
export async function checkInPlace(directory: string, env: Env): Promise<void> {
  checkGuardable(directory, await repositoriesAt(directory, env));
}

/** `lock` is given up when the result is disposed of. */
export async function inPlace(
  { directory, note }: DirectoryRequest,
  { env, home, sandboxed }: { env: Env; home: string; sandboxed: boolean },
  lock: Disposable,
): Promise<JobDirectory> {
  const unguarded: JobDirectory = {
    directory,
    access: { writable: [directory], readable: [], readOnly: [] },
    env: {},
    briefing: `You work in ${directory}, which is the person's own folder. Changes that are ` +
      "already there are theirs: do not commit or undo them, and stay on their branch.",
    uncommitted: () => Promise.resolve([]),
    collect: () => Promise.resolve(undefined),
    [Symbol.dispose]: () => lock[Symbol.dispose](),
  };
  if (!sandboxed) return unguarded;

  using held = new DisposableStack();
  held.use(lock);
  const listing = inHome(home, "in-place", await folderName(directory));
  let repositories = await repositoriesAt(directory, env);
  const { own } = repositories;
  if (own && exists(listing)) {
    await disableAdded(own, listing, note);
    repositories = await repositoriesAt(directory, env);
  }
  if (own) writeAtomic(listing, repositories.known.join("\0"));
  const access = accessIn(directory, env, repositories, held);
  const kept = held.move();
  return {
    ...unguarded,
    access,
    env: withGitSettings({}, Object.entries(SANDBOXED_SETTINGS)),
    async collect() {
      if (own) await disableAdded(own, listing, note);
      return undefined;
    },
    [Symbol.dispose]: () => kept.dispose(),
  };
}
