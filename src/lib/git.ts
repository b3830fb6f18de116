/**
 * Finding a git repository from its files, which costs no process.
 *
 * Whoever can write in a folder can make its `.git` point anywhere, so a pointer counts only when
 * what it names points back.
 *
 * @module
 */

import { ifExists, readText } from "./files.ts";
import { basename, dirname, isSamePath, join, resolve } from "./paths.ts";

export interface Checkout {
  /** The top of the working tree. */
  readonly root: string;
  /** Holds this working tree's `HEAD` and index. */
  readonly gitDir: string;
  /** Holds the objects, refs and settings. It differs from `gitDir` in a linked worktree. */
  readonly commonDir: string;
}

/** The path that `pattern` finds in `file`, seen from the file's folder. */
function pathIn(file: string, pattern: RegExp): string | undefined {
  const path = pattern.exec(readText(file) ?? "")?.[1];
  return path && resolve(dirname(file), path);
}

function pointsTo(file: string, pattern: RegExp, target: string): boolean {
  const path = pathIn(file, pattern);
  return path !== undefined && isSamePath(path, target);
}

/** The working tree whose top is `root`, a real path, if it is one. */
export function checkoutAt(root: string): Checkout | undefined {
  const dotGit = join(root, ".git");
  const entry = ifExists(() => Deno.lstatSync(dotGit));
  if (entry?.isDirectory) {
    const isRepository = readText(join(dotGit, "HEAD")) !== undefined;
    return isRepository ? { root, gitDir: dotGit, commonDir: dotGit } : undefined;
  }
  const named = entry?.isFile ? pathIn(dotGit, /^gitdir: (.+)/) : undefined;
  const gitDir = named && ifExists(() => resolve(Deno.realPathSync(named)));
  if (!gitDir) return undefined;
  if (
    basename(dirname(gitDir)) === "worktrees" && pointsTo(join(gitDir, "gitdir"), /(.+)/, dotGit)
  ) {
    const commonDir = resolve(gitDir, "../..");
    const isRepository = readText(join(commonDir, "HEAD")) !== undefined;
    return isRepository ? { root, gitDir, commonDir } : undefined;
  }
  const isSubmodule = pointsTo(join(gitDir, "config"), /^\s*worktree = (.+)/m, root);
  return isSubmodule ? { root, gitDir, commonDir: gitDir } : undefined;
}

/** The working tree that `directory`, a real path, lies in. */
export function findCheckout(directory: string): Checkout | undefined {
  const parent = dirname(directory);
  return checkoutAt(directory) ?? (parent === directory ? undefined : findCheckout(parent));
}

/** The folders from the top of `directory`'s repository down to it, or it alone outside one. */
export function foldersDownTo(directory: string): string[] {
  const top = findCheckout(directory)?.root ?? directory;
  const folders = [directory];
  while (!isSamePath(folders[0]!, top)) folders.unshift(dirname(folders[0]!));
  return folders;
}

/** Where a remote is. */
export interface Address {
  readonly host: string;
  /** Such as `acme/shop`. */
  readonly path: string;
  readonly isSsh: boolean;
}

/** `undefined` for a folder on this machine. */
export function addressOf(url: string): Address | undefined {
  const [, scheme = "ssh", host, path] =
    /^([a-z+]+):\/\/(?:[^/]*@)?(\[[^\]]+\]|[^/:]+)(?::\d*)?\/(.+)/i.exec(url) ??
      /^(ssh){0}(?:[^/:]*@)?([^/:]{2,}):(?!\/\/)(.+)/.exec(url) ?? [];
  if (!host || !path) return undefined;
  return {
    host: host.toLowerCase(),
    path: path.replace(/^\/+|(\.git)?\/*$/g, ""),
    isSsh: scheme.includes("ssh"),
  };
}
