/**
 * Where one job works: its subject's worktree, or the folder itself.
 *
 * @module
 */

import { join } from "pathe";
import type { DirectoryAccess } from "../../hosts/runner/runner.ts";
import type { Env } from "../../lib/env.ts";
import { exists } from "../../lib/files.ts";
import { type Checkout, findCheckout } from "../../lib/git.ts";

/** A subject's work, as it stands in the person's repository. */
export interface Change {
  /** The person's checkout. */
  readonly repository: string;
  readonly branch: string;
  readonly commit: string;
  /** The commit that the work started from. */
  readonly base: string;
  readonly commits: number;
  readonly files: number;
  readonly insertions: number;
  readonly deletions: number;
}

/** It is the job's alone until disposed of. */
export interface JobDirectory extends Disposable {
  readonly directory: string;
  readonly access: DirectoryAccess;
  /** Variables that the job needs to work there. */
  readonly env: Env;
  /** Tells the model where it is, and what becomes of its commits. */
  readonly briefing: string;
  /** Called after every run, however it ended. `undefined` if the subject has no commits. */
  collect(): Promise<Change | undefined>;
}

export function jobDirectory(directory: string, release: () => void = () => {}): JobDirectory {
  const checkout = findCheckout(directory);
  const repository = checkout ? [checkout.commonDir, checkout.gitDir] : [];
  return {
    directory,
    access: {
      writable: [directory, ...repository],
      readable: [],
      readOnly: checkout ? guardedFiles(checkout).filter(exists) : [],
    },
    env: {},
    briefing: "",
    collect: () => Promise.resolve(undefined),
    [Symbol.dispose]: release,
  };
}

/** What makes git run a program later, outside the sandbox, and the state of the user's checkout. */
function guardedFiles({ root, gitDir, commonDir }: Checkout): string[] {
  const inside = (folder: string, ...names: string[]): string[] =>
    names.map((name) => join(folder, name));
  const settings = inside(commonDir, "hooks", "config", "config.worktree", "modules");
  if (gitDir === commonDir) return settings;
  return [
    ...settings,
    ...inside(commonDir, "HEAD", "index"),
    ...inside(gitDir, "commondir", "gitdir", "config.worktree"),
    join(root, ".git"),
  ];
}
