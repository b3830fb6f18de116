/**
 * Which of the checkout's untracked files a worktree gets: installed dependencies, and what
 * `.worktreeinclude` names. The rest may be secrets or unfinished work, and stays behind.
 *
 * @module
 */

import { exists } from "../../lib/files.ts";
import { basename, dirname, isInside, join, outermost, relative } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { sitePackagesOf } from "./relocate.ts";
import type { Repository } from "./repository.ts";

const INSTALLED = new RegExp(`(^|/)(${
  [
    "node_modules|bower_components|vendor|Pods|__pypackages__|[^/]+\\.egg-info",
    "vendor/(autoload\\.php|modules\\.txt)|\\.pnp\\.(cjs|loader\\.mjs|data\\.json)",
    "\\.yarn(/(cache|unplugged|releases|install-state\\.gz))?",
    // `pip install -e` writes these among the sources, and needs the network to write them again.
    "(\\w*_)?version_*\\.py|[^/]+\\.((cpython-|pypy|abi3)[^/]*\\.so|pyd)",
  ].join("|")
})$`);
/** When one of these holds a tracked file, git lists the packages in it one by one. */
const HOLDS_PACKAGES = ["node_modules", "vendor", "Pods"];

/** Beside a dependency folder. */
const LOCKFILES = [
  ...["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"],
  ...["bun.lockb", "deno.lock", "uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock"],
  ...["requirements.txt", "go.sum", "composer.lock", "Gemfile.lock", "Podfile.lock", "mix.lock"],
];
/** Inside one, and written by every install. */
const INSTALL_MARKERS = [
  ...[".", ".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"],
  ...["modules.txt", "composer/installed.json", "Manifest.lock", "conda-meta/history"],
];

export interface Dependency {
  /** From the top of the checkout. */
  readonly path: string;
  /** A build cache only saves time, so it is copied once and need not be current. */
  readonly isCache: boolean;
  /** Changes whenever something is installed. */
  readonly stamp: string;
}

export interface Untracked {
  readonly dependencies: readonly Dependency[];
  /** Files, from the top of the checkout. */
  readonly included: readonly string[];
}

function stampOf(folder: string): string {
  return [
    ...LOCKFILES.map((name) => join(dirname(folder), name)),
    ...INSTALL_MARKERS.map((name) => join(folder, name)),
    ...isPythonEnvironment(folder) ? sitePackagesOf(folder) : [],
  ].flatMap((path) => {
    const info = lstat(path);
    return info ? `${basename(path)} ${info.ino} ${info.size} ${info.mtime?.getTime()}` : [];
  }).join();
}

function isPythonEnvironment(folder: string): boolean {
  return ["pyvenv.cfg", "conda-meta"].some((name) => lstat(join(folder, name)));
}

function isCargoTarget(folder: string): boolean {
  return ["CACHEDIR.TAG", "../Cargo.toml"].every((name) => lstat(join(folder, name)));
}

function isUnder(path: string, folders: ReadonlySet<string>): boolean {
  return path !== "." && (folders.has(path) || isUnder(dirname(path), folders));
}

/** `prefix` is the repository's path in the worktree: empty, unless it is a submodule. */
export async function findUntracked(repository: Repository, prefix: string): Promise<Untracked> {
  const { git, hooks, checkout: { root } } = repository;
  const others = async (...flags: string[]): Promise<string[]> =>
    (await git.list(["ls-files", "-z", "--others", ...flags])).map((path) =>
      path.replace(/\/$/, "")
    );
  const [ignored, untracked, named] = await Promise.all([
    others("--directory", "--ignored", "--exclude-standard"),
    others("--directory"),
    exists(join(root, ".worktreeinclude"))
      ? others("--ignored", "--exclude-from=.worktreeinclude")
      : [],
  ]);
  const isInstalled = (path: string): boolean =>
    INSTALLED.test(path) || isInside(join(root, path), hooks) || isCargoTarget(join(root, path)) ||
    (HOLDS_PACKAGES.includes(basename(dirname(path))) && !lstat(join(root, path))?.isFile) ||
    (basename(path) === "deps" && exists(join(root, path, "../mix.exs")));
  // These two are never anyone's own work, and are often left out of `.gitignore`.
  const isUnmistakable = (path: string): boolean =>
    basename(path) === "node_modules" || isPythonEnvironment(join(root, path));
  const ignoredPaths = new Set(ignored);
  const installed = new Set(outermost([
    ...ignored.filter(isInstalled),
    ...[...ignored, ...untracked].filter(isUnmistakable),
    // Husky's folder of hooks ignores itself.
    ...[relative(root, hooks)].filter((path) => isUnder(path, ignoredPaths) && lstat(hooks)),
  ]));
  return {
    dependencies: Array.from(installed, (path) => ({
      path: join(prefix, path),
      isCache: isCargoTarget(join(root, path)),
      stamp: stampOf(join(root, path)),
    })),
    included: named.filter((path) => isUnder(path, ignoredPaths) && !isUnder(path, installed))
      .map((path) => join(prefix, path)),
  };
}
