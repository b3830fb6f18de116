/**
 * Working in the person's own folder. A sandbox keeps read-only whatever git would later run there.
 *
 * @module
 */

import { basename, dirname, join, resolve } from "pathe";
import type { DirectoryAccess } from "../../hosts/runner/runner.ts";
import { withGitSettings } from "../../hosts/runner/sandbox.ts";
import type { Env } from "../../lib/env.ts";
import { filesIn, readText, remove } from "../../lib/files.ts";
import { type Checkout, checkoutAt, findCheckout } from "../../lib/git.ts";
import { existingPath, isInside } from "../../lib/paths.ts";
import { expandPath, findProgram, pathFolders } from "../../lib/platform.ts";
import { randomHex } from "../../lib/text.ts";
import { isLinkFree, lstat } from "../../lib/tree.ts";
import { SANDBOXED_SETTINGS } from "./git_config.ts";
import { isHollow, withFoldersFixed } from "./guard.ts";
import type { JobDirectory, WorktreeVisit } from "./job_directory.ts";
import { Repository } from "./repository.ts";

/** How far below a folder other repositories are looked for. */
const DEPTH = 3;
/** The settings of programs that manage hooks, which say what the hooks run. */
const HOOK_MANAGERS = [
  ...[".husky", ".githooks", ".pre-commit-config.yaml", ".lefthook", ".overcommit.yml"],
  ...["lefthook.yml", ".lefthook.yml", "lefthook-local.yml"],
];
/** A `commondir` with this content changes nothing, and keeps a job from making one. */
const OWN_FOLDER = ".\n";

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

/** The hooks and settings of a repository, wherever they are, and what they lead to. */
function programsOf(
  { checkout: { root, gitDir, commonDir }, hooks, settings, env }: Repository,
): string[] {
  const included = settings.filter(({ key }) => /^include(if\..+)?\.path$/.test(key))
    .map(({ value }) => expandPath(value, { env, cwd: commonDir }));
  const scripts = settings.filter(({ key }) =>
    /^(filter|diff|merge|hook)\.|^core\.fsmonitor$/.test(key)
  )
    .flatMap(({ value }) => value.split(/\s+/)).map((word) => resolve(root, word))
    .filter((path) => isInside(path, root) && lstat(path)?.isFile);
  return [
    ...[hooks, ...filesIn(hooks), ...included, ...scripts],
    ...HOOK_MANAGERS.map((name) => join(root, name)),
    ...["hooks", "config", "config.worktree", "modules", "objects/info"].map((name) =>
      join(commonDir, name)
    ),
    ...filesIn(join(commonDir, "worktrees")).filter((state) => state !== gitDir),
    ...["commondir", "gitdir", "config.worktree"].map((name) => join(gitDir, name)),
    ...gitDir === commonDir ? [] : [join(commonDir, "HEAD"), join(commonDir, "index")],
    ...gitDir === join(root, ".git") ? [] : [join(root, ".git")],
    join(commonDir, "commondir"),
  ];
}

/** A sandbox can guard only what exists, so these stand in until `held` is disposed of. */
function reserve(path: string, content: string | undefined, held: DisposableStack): void {
  if (!lstat(dirname(path))) return;
  if (!lstat(path)) {
    if (content === undefined) Deno.mkdirSync(path);
    else Deno.writeTextFileSync(path, content);
  } else if (basename(path) === "hooks") return;
  held.defer(() => {
    if (isHollow(path) || (lstat(path)?.isFile && readText(path) === content)) remove(path);
  });
}

/** `nested` are the repositories inside `directory`, which a job may not commit to. */
function accessIn(
  directory: string,
  env: Env,
  { own, nested }: { own: Repository | undefined; nested: readonly Repository[] },
  held: DisposableStack,
): DirectoryAccess {
  const repositories = [...own ? [own] : [], ...nested];
  const gitFolders = own ? [own.checkout.commonDir, own.checkout.gitDir] : [];
  const writable = [directory, ...gitFolders];
  const isWritable = (path: string): boolean => writable.some((folder) => isInside(path, folder));
  const guards = own?.checkout.root === directory ? [] : [join(directory, ".git")];
  for (const folder of [...guards, ...repositories.map(({ hooks }) => hooks).filter(isWritable)]) {
    reserve(folder, undefined, held);
  }
  if (own) {
    reserve(join(own.checkout.commonDir, "commondir"), OWN_FOLDER, held);
    reserve(join(own.checkout.gitDir, "config.worktree"), "", held);
  }
  const existing = (
    paths: string[],
  ): string[] => [...new Set(paths.flatMap((path) => existingPath(path) ?? []))];
  const readOnly = existing([
    ...guards,
    ...nested.map(({ checkout }) => join(checkout.root, ".git")),
    ...repositories.flatMap(programsOf),
    // Such as a venv's `bin`, where the person's shell would find a job's `git`.
    ...pathFolders(env).map((folder) => resolve(directory, folder)).filter((folder) =>
      folder !== directory
    ),
  ]).filter(isWritable);
  return withFoldersFixed({
    writable,
    readable: existing(own ? [own.checkout.root, own.hooks, ...own.objectFolders()] : [])
      .filter((path) => !isWritable(path)),
    readOnly: readOnly.filter((path) =>
      !readOnly.some((outer) => outer !== path && isInside(path, outer))
    ),
  });
}

/** `git status` goes into each repository that the index records, and obeys its settings. */
async function disableAdded(
  own: Repository,
  known: readonly string[],
  note: WorktreeVisit["note"],
): Promise<void> {
  for (const path of (await own.git.gitlinks()).filter((root) => !known.includes(root))) {
    const dotGit = join(path, ".git");
    if (!isLinkFree(path) || !lstat(dotGit)) continue;
    const renamed = `${dotGit}-${randomHex(8)}`;
    Deno.renameSync(dotGit, renamed);
    note(
      `The job added a repository, whose settings your git would obey. Its data is now ${renamed}.`,
    );
  }
}

/** `lock` is given up when the result is disposed of. */
export async function inPlace(
  { directory, note }: WorktreeVisit,
  { env, sandboxed }: { env: Env; sandboxed: boolean },
  lock: Disposable,
): Promise<JobDirectory> {
  const unguarded: JobDirectory = {
    directory,
    access: { writable: [directory], readable: [], readOnly: [] },
    env: {},
    briefing: `You work in ${directory}, which is the person's own folder. Changes that are ` +
      "already there are theirs: do not commit or undo them, and stay on their branch.",
    collect: () => Promise.resolve(undefined),
    [Symbol.dispose]: () => lock[Symbol.dispose](),
  };
  if (!sandboxed) return unguarded;

  using held = new DisposableStack();
  held.use(lock);
  const hasGit = findProgram("git", env, directory) !== undefined;
  const checkout = hasGit ? findCheckout(directory) : undefined;
  const own = checkout && await Repository.open(checkout, env);
  const submodules = (await own?.git.gitlinks() ?? []).filter((root) => lstat(join(root, ".git")));
  const below = hasGit ? checkoutsBelow(directory).map(({ root }) => root) : [];
  const known = [...new Set([...submodules, ...below])];
  const nested = await Promise.all(
    known.flatMap((root) => checkoutAt(root) ?? []).map((inner) => Repository.open(inner, env)),
  );
  const access = accessIn(directory, env, { own, nested }, held);
  const kept = held.move();
  return {
    ...unguarded,
    access,
    env: withGitSettings(
      { GIT_CONFIG_COUNT: env.GIT_CONFIG_COUNT ?? "0" },
      Object.entries(SANDBOXED_SETTINGS),
    ),
    async collect() {
      if (own) await disableAdded(own, known, note);
      return undefined;
    },
    [Symbol.dispose]: () => kept.dispose(),
  };
}
