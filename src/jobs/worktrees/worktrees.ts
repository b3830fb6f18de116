/**
 * A git worktree and a branch for each subject, so that jobs touch neither each other nor the
 * user's checkout. They lie outside the client's home, which a job's sandbox hides.
 *
 * @module
 */

import { basename, join, relative, resolve } from "pathe";
import { type Env, variable } from "../../lib/env.ts";
import { usageError, UserError } from "../../lib/errors.ts";
import { exists, makePrivateDirectory, remove } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import { isInside } from "../../lib/paths.ts";
import { expandPath, findProgram, userHome } from "../../lib/platform.ts";
import { type ProcessOptions, requireProgram, runProcess } from "../../lib/process.ts";
import { oneLine, sha256Hex, slug } from "../../lib/text.ts";
import { directoryWithin } from "../working_directory.ts";
import { Git } from "./git.ts";
import { WorktreePlace } from "./record.ts";
import { Pruner } from "./prune.ts";

export interface WorktreeSetting {
  /** The listener's working directory, as a real path. */
  readonly directory: string;
  /** The client's home. */
  readonly home: string;
  /** The agent's ref. Two agents may work on one subject at once. */
  readonly agent: string;
  readonly env: Env;
  /** Prepares each new worktree. */
  readonly setup?: readonly string[];
}

export interface WorktreeVisit
  extends Pick<ProcessOptions, "signal" | "graceMs" | "guardian" | "onStart" | "onOutput"> {
  readonly subject: string;
  /** Where the job would have run: the listener's directory, or one below it. */
  readonly directory: string;
  note(text: string): void;
}

/** The repository that `directory` is a committed part of, if any. */
async function sourceOf(directory: string, env: Env): Promise<Git | undefined> {
  const checkout = findCheckout(directory);
  if (!checkout || !findProgram("git", env, directory)) return undefined;
  const git = new Git(checkout, env);
  return await git.resolve(`HEAD:${relative(checkout.root, directory)}`) ? git : undefined;
}

export async function canHaveWorktrees(directory: string, env: Env): Promise<boolean> {
  return await sourceOf(directory, env) !== undefined;
}

/** Readable, safe as a path and a branch, and different for different `identity`. */
async function nameFor(label: string, identity: string): Promise<string> {
  return `${slug(slug(label).slice(0, 48))}-${(await sha256Hex(identity)).slice(0, 8)}`;
}

/** A fault of one subject's worktree, which must not hold the other subjects up. */
function unusable(problem: string): UserError {
  const hint = "Take out anything that you need, then delete that folder.";
  return new UserError(problem, { hint, code: "worktree_unusable" });
}

export class Worktrees implements AsyncDisposable {
  /** Holds this checkout's worktrees. */
  readonly folder: string;
  readonly #setting: WorktreeSetting;
  readonly #source: Git;
  readonly #pruner: Pruner;

  private constructor(setting: WorktreeSetting, source: Git, folder: string) {
    this.#setting = setting;
    this.#source = source;
    this.folder = folder;
    this.#pruner = new Pruner(folder, source);
  }

  /** Throws a `UserError` for whatever would fail every job. */
  static async open(setting: WorktreeSetting): Promise<Worktrees> {
    const { directory, env, home, setup } = setting;
    const source = await sourceOf(directory, env);
    if (!source) {
      throw usageError(
        `Worktrees need git and a repository in which ${directory} is committed.`,
        "Commit it first, or pass --no-worktrees.",
      );
    }
    const { root } = source.checkout;
    if (setup?.[0]) requireProgram(setup[0], env, directory);
    const chosen = variable(env, "PAPAYA_WORKTREES_DIR");
    const top = chosen
      ? expandPath(chosen, { env, cwd: directory })
      : join(userHome(env), ".papaya-worktrees");
    if (isInside(top, home) || (chosen && isInside(top, root))) {
      throw usageError(
        `Worktrees cannot be kept in ${top}.`,
        "Set PAPAYA_WORKTREES_DIR to a folder outside the client's home and the repository.",
      );
    }
    const folder = join(top, await nameFor(basename(root), root));
    makePrivateDirectory(folder);
    return new Worktrees(setting, source, resolve(Deno.realPathSync(folder)));
  }

  /** The job's directory in its subject's worktree, which is the job's alone until disposed of. */
  async enter(visit: WorktreeVisit): Promise<{ directory: string } & Disposable> {
    const { agent } = this.#setting;
    const label = `${agent}-${visit.subject.replace(/(?<=[0-9a-f]{8})-[0-9a-f-]{27}/, "")}`;
    const name = await nameFor(label, `${agent} ${visit.subject}`);
    const place = new WorktreePlace(this.folder, name);
    await this.#pruner.room();
    using held = new DisposableStack();
    held.use(await place.hold({ signal: visit.signal, timeoutMs: Infinity }));

    const head = await this.#source.run("rev-parse", "HEAD");
    const isReady = !place.read().unfinished && exists(place.path);
    const base = isReady
      ? await this.#catchUp(place, head, visit)
      : await this.#create(place, head, visit);
    place.write({ base, usedAt: Date.now() });

    // A job may have replaced the folder with a link, which must not lead the next one outside.
    const inner = relative(this.#source.checkout.root, visit.directory);
    const directory = directoryWithin(inner, place.path, [place.path]);
    visit.note(`Working in ${place.path}, on the branch ${place.branch}.`);
    if (!directory) visit.note(`It has no folder ${inner}, so the job starts at its top.`);
    const kept = held.move();
    return {
      directory: directory ?? place.path,
      [Symbol.dispose]: () => {
        kept.dispose();
        this.#pruner.request();
      },
    };
  }

  /** Waits for pruning that is under way. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#pruner.finished();
  }

  #gitIn(place: WorktreePlace, { signal }: WorktreeVisit): Git {
    const git = this.#source.worktreeAt(place.path, signal);
    if (git) return git;
    throw unusable(`${place.path} is no longer a worktree of its repository.`);
  }

  async #create(place: WorktreePlace, head: string, visit: WorktreeVisit): Promise<string> {
    const source = this.#source;
    place.write({ unfinished: true, usedAt: Date.now() });
    remove(place.path);
    // --force takes over the entry of a worktree whose folder was deleted.
    const flags = ["--force", "--force", "--detach", "--no-checkout"];
    await place.alone(() => source.run("worktree", "add", ...flags, place.path, head));
    const git = this.#gitIn(place, visit);
    await git.run("reset", "--hard", "--quiet");
    // Before switching: the setup is not sandboxed, and the branch may hold a job's commits.
    await this.#setUp(place, visit);
    const isKnown = await source.resolve(`refs/heads/${place.branch}`);
    // Looking at the other worktrees would also trip over one that is half made.
    const how = ["--ignore-other-worktrees", ...isKnown ? [] : ["--create"]];
    const { exitCode, stderr } = await git.attempt("switch", "--quiet", ...how, place.branch);
    if (exitCode === 0) return head;
    throw unusable(`${place.path} cannot switch to its branch: ${oneLine(stderr, 300)}`);
  }

  async #setUp(place: WorktreePlace, visit: WorktreeVisit): Promise<void> {
    const { setup, env, directory } = this.#setting;
    if (!setup) return;
    const { root } = this.#source.checkout;
    const cwd = join(place.path, relative(root, directory));
    const [program = "", ...args] = setup;
    visit.note(`Setting up a new worktree: ${setup.join(" ")}`);
    const status = await runProcess({
      ...visit,
      // The user's own script need not be committed.
      argv: [findProgram(program, env, cwd) ?? requireProgram(program, env, directory), ...args],
      cwd,
      env: { ...env, PWD: cwd, PAPAYA_CHECKOUT: root, PAPAYA_AGENT_TOKEN: undefined },
    });
    if (status === 0) return;
    throw new UserError(`The worktree's setup command exited with status ${status}.`, {
      hint: "Its output is in papaya-agent logs.",
    });
  }

  /** A subject that has changed nothing follows the checkout, or it would answer from old code. */
  async #catchUp(
    place: WorktreePlace,
    head: string,
    visit: WorktreeVisit,
  ): Promise<string | undefined> {
    const git = this.#gitIn(place, visit);
    const { base } = place.read();
    if (base === head) return base;
    const position = await git.attempt("rev-parse", "HEAD", "--symbolic-full-name", "HEAD");
    const isUntouched = position.stdout === `${base}\nrefs/heads/${place.branch}\n` &&
      await git.isClean().catch(() => false);
    if (!isUntouched) return base;
    const { exitCode } = await git.attempt("reset", "--keep", "--quiet", head);
    return exitCode === 0 ? head : base;
  }
}
