/**
 * Working in the person's own folder. A sandbox keeps read-only whatever git would later run there.
 *
 * @module
 */

import { basename, dirname, join, resolve } from "pathe";
import type { DirectoryAccess } from "../../hosts/runner/runner.ts";
import type { Env } from "../../lib/env.ts";
import { filesIn, readText, remove } from "../../lib/files.ts";
import { type Checkout, checkoutAt, findCheckout } from "../../lib/git.ts";
import { existingPath, isInside } from "../../lib/paths.ts";
import { expandPath, findProgram } from "../../lib/platform.ts";
import { lstat } from "../../lib/tree.ts";
import { SANDBOXED_SETTINGS } from "./git_config.ts";
import type { JobDirectory } from "./job_directory.ts";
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
    const info = lstat(path);
    if (info?.isDirectory ? filesIn(path).length === 0 : readText(path) === content) remove(path);
  });
}

async function accessIn(
  directory: string,
  env: Env,
  held: DisposableStack,
): Promise<DirectoryAccess> {
  const own = findCheckout(directory);
  const checkouts = [...own ? [own] : [], ...checkoutsBelow(directory)];
  const repositories = findProgram("git", env, directory)
    ? await Promise.all(checkouts.map((checkout) => Repository.open(checkout, env)))
    : [];
  const gitFolders = own ? [own.commonDir, own.gitDir, join(own.commonDir, "objects")] : [];
  if (own?.root !== directory) reserve(join(directory, ".git"), undefined, held);
  for (const { checkout, hooks } of repositories) {
    if (isInside(hooks, directory) || gitFolders.includes(dirname(hooks))) {
      reserve(hooks, undefined, held);
    }
    if (checkout !== own) continue;
    reserve(join(own.commonDir, "commondir"), OWN_FOLDER, held);
    reserve(join(own.gitDir, "config.worktree"), "", held);
  }
  const writable = [...new Set([directory, ...gitFolders])];
  const readOnly = [
    ...own?.root === directory ? [] : [join(directory, ".git")],
    ...checkouts.filter((checkout) => checkout !== own).map(({ root }) => join(root, ".git")),
    ...repositories.flatMap(programsOf),
  ].flatMap((path) => existingPath(path) ?? [])
    .filter((path) => writable.some((folder) => isInside(path, folder)));
  return {
    writable,
    readable: repositories.filter(({ checkout }) => checkout === own)
      .flatMap((
        repository,
      ) => [repository.checkout.root, repository.hooks, ...repository.objectFolders()])
      .flatMap((path) => existingPath(path) ?? []).filter((path) => !writable.includes(path)),
    readOnly: [...new Set(readOnly)]
      .filter((path) => !readOnly.some((outer) => outer !== path && isInside(path, outer))),
  };
}

/** Settings that outrank the repository's own, counted on from those that `env` has. */
function asVariables(settings: Record<string, string>, env: Env): Env {
  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  const pairs = Object.entries(settings).flatMap(([key, value]) => [
    [`GIT_CONFIG_KEY_${count}`, key],
    [`GIT_CONFIG_VALUE_${count++}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(count) };
}

/** `lock` is given up when the result is disposed of. */
export async function inPlace(
  directory: string,
  { env, sandboxed }: { env: Env; sandboxed: boolean },
  lock?: Disposable,
): Promise<JobDirectory> {
  using held = new DisposableStack();
  held.use(lock);
  const access = sandboxed
    ? await accessIn(directory, env, held)
    : { writable: [directory], readable: [], readOnly: [] };
  const kept = held.move();
  return {
    directory,
    access,
    env: sandboxed ? asVariables(SANDBOXED_SETTINGS, env) : {},
    briefing: `You work in ${directory}, which is the person's own folder. Changes that are ` +
      "already there are theirs: do not commit or undo them, and stay on their branch.",
    collect: () => Promise.resolve(undefined),
    [Symbol.dispose]: () => kept.dispose(),
  };
}
