/**
 * Finding a git repository from its files, which costs no process.
 *
 * @module
 */

import { dirname, join, resolve } from "pathe";
import { ifExists, readText } from "./files.ts";

export interface Checkout {
  /** The top of the working tree. */
  readonly root: string;
  /** Holds this working tree's `HEAD` and index. */
  readonly gitDir: string;
  /** Holds the objects, refs and settings. It differs from `gitDir` in a linked worktree. */
  readonly commonDir: string;
}

/** The working tree whose top is `root`, if it is one. */
export function checkoutAt(root: string): Checkout | undefined {
  const dotGit = join(root, ".git");
  const entry = ifExists(() => Deno.statSync(dotGit));
  const pointer = entry?.isFile ? /^gitdir: (.+)/.exec(readText(dotGit) ?? "")?.[1] : undefined;
  if (!entry?.isDirectory && !pointer) return undefined;
  const gitDir = pointer ? resolve(root, pointer) : dotGit;
  if (readText(join(gitDir, "HEAD")) === undefined) return undefined;
  const commonDir = resolve(gitDir, readText(join(gitDir, "commondir"))?.trim() ?? ".");
  return { root, gitDir, commonDir };
}

/** The working tree that `directory`, an absolute path, lies in. */
export function findCheckout(directory: string): Checkout | undefined {
  const parent = dirname(directory);
  return checkoutAt(directory) ?? (parent === directory ? undefined : findCheckout(parent));
}
