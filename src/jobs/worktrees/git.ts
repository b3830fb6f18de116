/**
 * The git commands behind worktrees. They run outside the sandbox on folders that jobs have written
 * to, so each is told where the repository is, and runs no hook, monitor or submodule.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { type Checkout, checkoutAt } from "../../lib/git.ts";
import { capture, type Captured } from "../../lib/process.ts";
import { oneLine } from "../../lib/text.ts";

const INERT = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"];
/** Checking out or deleting a large tree takes minutes. */
const PATIENCE_MS = 30 * 60_000;

export class Git {
  readonly checkout: Checkout;
  readonly #env: Env;
  readonly #signal: AbortSignal | undefined;

  constructor(checkout: Checkout, env: Env, signal?: AbortSignal) {
    this.checkout = checkout;
    this.#env = env;
    this.#signal = signal;
  }

  /** The worktree at `path`, if that is still one of this repository's. */
  worktreeAt(path: string, signal?: AbortSignal): Git | undefined {
    const checkout = checkoutAt(path);
    const isOurs = checkout?.commonDir === this.checkout.commonDir;
    return isOurs ? new Git(checkout, this.#env, signal) : undefined;
  }

  attempt(...args: string[]): Promise<Captured> {
    const { root, gitDir, commonDir } = this.checkout;
    this.#signal?.throwIfAborted();
    return capture({
      argv: ["git", ...INERT.flatMap((setting) => ["-c", setting]), ...args],
      cwd: root,
      env: {
        ...this.#env,
        GIT_DIR: gitDir,
        GIT_COMMON_DIR: commonDir,
        GIT_WORK_TREE: root,
        GIT_INDEX_FILE: undefined,
      },
      signal: this.#signal,
      timeoutMs: PATIENCE_MS,
    });
  }

  /** What the command printed. Throws if it failed. */
  async run(...args: string[]): Promise<string> {
    const { exitCode, stdout, stderr } = await this.attempt(...args);
    if (exitCode === 0) return stdout.trim();
    throw new UserError(`git ${args[0]} failed in ${this.checkout.root}: ${oneLine(stderr, 300)}`, {
      hint: "Put that right, or listen with --no-worktrees.",
    });
  }

  /** The id of the object that `revision` names, if it names one. */
  async resolve(revision: string): Promise<string | undefined> {
    return (await this.attempt("rev-parse", "--quiet", "--verify", revision)).stdout.trim() ||
      undefined;
  }

  /** Whether nothing is changed, staged or new. Ignored files do not count. */
  async isClean(): Promise<boolean> {
    const flags = ["--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"];
    return await this.run("status", ...flags) === "";
  }

  /** Whether every commit of `tips` is also in one of `others`. */
  async contains(others: readonly string[], tips: readonly string[]): Promise<boolean> {
    return await this.run("rev-list", "--max-count=1", ...tips, "--not", ...others, "--") === "";
  }
}
