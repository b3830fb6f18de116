/**
 * The listener's own git commands. They run outside the sandbox, so each is told where its
 * repository is, and runs no hook, monitor or maintenance, and nothing in a submodule.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import type { Checkout } from "../../lib/git.ts";
import { join } from "../../lib/paths.ts";
import { capture, type Captured, type ProcessOptions, runProcess } from "../../lib/process.ts";
import { oneLine } from "../../lib/text.ts";
import { withTrustedPath } from "../sandbox/trusted_path.ts";

const INERT = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "submodule.recurse=false",
  "diff.ignoreSubmodules=dirty",
  "maintenance.auto=false",
  "gc.auto=0",
];
/** Checking out or deleting a large tree takes minutes. */
const TIMEOUT_MS = 30 * 60_000;
/** Of git's own variables, these say where git and the person's settings are. */
const INHERITED = /^GIT_(EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

/** With these a fetch brings what it names, and changes nothing else. */
export const FETCH_FLAGS =
  "--quiet --no-tags --no-prune --no-write-fetch-head --no-recurse-submodules".split(" ");

/** A command's input: text, or its lines. */
type Input = string | readonly string[];

function textOf(input: Input | undefined): string | undefined {
  return typeof input === "object" ? input.map((line) => `${line}\n`).join("") : input;
}

export interface GitOptions {
  /** Leaves out the person's settings, since one may name a script that a job has changed. */
  readonly isolated?: boolean;
  /** Each as `name=value`. */
  readonly settings?: readonly string[];
  /** Variables to set, such as those of git's own that are otherwise left out. */
  readonly variables?: Env;
  /** @default 30 minutes */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Each ref's full name, and the id that it holds. */
export type Refs = Record<string, string>;

export class Git {
  readonly checkout: Checkout;
  readonly #env: Env;
  readonly #options: GitOptions;

  constructor(checkout: Checkout, env: Env, options: GitOptions = {}) {
    this.checkout = checkout;
    this.#options = options;
    const inherited = Object.entries(withTrustedPath(env, [checkout.root]))
      .filter(([name]) => !name.startsWith("GIT_") || INHERITED.test(name));
    this.#env = {
      ...Object.fromEntries(inherited),
      ...options.variables,
      GIT_DIR: checkout.gitDir,
      GIT_WORK_TREE: checkout.root,
      GIT_NO_REPLACE_OBJECTS: "1",
      GIT_OPTIONAL_LOCKS: "0",
      GIT_TERMINAL_PROMPT: "0",
      ...options.isolated && { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" },
    };
  }

  async attempt(args: readonly string[], stdin?: Input): Promise<Captured> {
    const { signal, timeoutMs = TIMEOUT_MS } = this.#options;
    signal?.throwIfAborted();
    const captured = await capture({ ...this.#command(args), stdin: textOf(stdin), timeoutMs });
    signal?.throwIfAborted();
    return captured;
  }

  /** All that the command printed. Throws if it failed. */
  async run(args: readonly string[], stdin?: Input): Promise<string> {
    const { exitCode, stdout, stderr } = await this.attempt(args, stdin);
    if (exitCode === 0) return stdout;
    throw this.#failure(args, stderr);
  }

  /** For output that may not fit in memory. Throws if the command failed. */
  async stream(
    args: readonly string[],
    stdin: Input,
    read: (text: string) => void,
  ): Promise<void> {
    let stderr = "";
    const exitCode = await runProcess({
      ...this.#command(args),
      stdin: textOf(stdin),
      onOutput: (text, stream) => stream === "stdout" ? read(text) : stderr += text,
    });
    if (exitCode !== 0) throw this.#failure(args, stderr);
  }

  /** The entries that the command printed: lines, unless it is given `-z`. */
  async list(args: readonly string[], stdin?: Input): Promise<string[]> {
    return (await this.run(args, stdin)).split(args.includes("-z") ? "\0" : "\n").filter(Boolean);
  }

  async succeeds(args: readonly string[]): Promise<boolean> {
    return (await this.attempt(args)).exitCode === 0;
  }

  /** The id of the object that `revision` names, if it names one. */
  async resolve(revision: string): Promise<string | undefined> {
    const { stdout } = await this.attempt(["rev-parse", "--quiet", "--verify", revision]);
    return stdout.trim() || undefined;
  }

  /** `filters` are prefixes, or flags of `git for-each-ref`. */
  async refs(...filters: string[]): Promise<Refs> {
    const format = "--format=%(refname) %(objectname)";
    const lines = await this.list(["for-each-ref", format, ...filters]);
    return Object.fromEntries(lines.map((line) => line.split(" ")));
  }

  /** Those of `ids` that the repository does not hold. */
  async missing(ids: readonly string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const lines = await this.list(["cat-file", "--batch-check"], ids);
    return lines.flatMap((line) => /^(\w+) missing$/.exec(line)?.[1] ?? []);
  }

  /** The paths at which the index records another repository. */
  async gitlinks(): Promise<string[]> {
    return (await this.list(["ls-files", "-z", "--stage"]))
      .flatMap((entry) => /^160000 [^\t]+\t(.+)/s.exec(entry)?.[1] ?? [])
      .map((path) => join(this.checkout.root, path));
  }

  isAncestor(commit: string, descendant: string): Promise<boolean> {
    return this.succeeds(["merge-base", "--is-ancestor", commit, descendant]);
  }

  /** `base` itself if they have no commit in common. */
  async mergeBase(base: string, commit: string): Promise<string> {
    return (await this.attempt(["merge-base", base, commit])).stdout.trim() || base;
  }

  #command(args: readonly string[]): ProcessOptions {
    const { settings = [], signal } = this.#options;
    const flags = [...INERT, ...settings].flatMap((setting) => ["-c", setting]);
    return { argv: ["git", ...flags, ...args], cwd: this.checkout.root, env: this.#env, signal };
  }

  #failure([command]: readonly string[], stderr: string): UserError {
    const problem = `git ${command} failed in ${this.checkout.root}: ${oneLine(stderr, 300)}`;
    return new UserError(problem, { hint: "Put that right, or listen with --no-worktrees." });
  }
}
