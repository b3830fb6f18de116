/**
 * Which jobs get a worktree.
 *
 * With one slot, jobs work in the checkout itself. But instructions and dispatched jobs run beside
 * that slot, so a job that finds the checkout taken gets a worktree too.
 *
 * @module
 */

import { type JobDirectory, jobDirectory } from "./job_directory.ts";
import {
  canHaveWorktrees,
  Worktrees,
  type WorktreeSetting,
  type WorktreeVisit,
} from "./worktrees.ts";

export class WorktreePolicy implements AsyncDisposable {
  /** Where the worktrees are, if every job gets one. */
  readonly folder: string | undefined;
  readonly #setting: WorktreeSetting;
  #worktrees: Promise<Worktrees | undefined> | undefined;
  #jobsInCheckout = 0;

  /** With `forEveryJob`, no job works in the checkout. */
  constructor(setting: WorktreeSetting, forEveryJob?: Worktrees) {
    this.#setting = setting;
    this.#worktrees = forEveryJob && Promise.resolve(forEveryJob);
    this.folder = forEveryJob?.folder;
  }

  /** The job's directory, until disposed of. */
  async enter(visit: WorktreeVisit): Promise<JobDirectory> {
    if (this.folder || this.#jobsInCheckout > 0) {
      const worktrees = await (this.#worktrees ??= this.#open());
      const held = await worktrees?.enter(visit);
      if (held) return jobDirectory(held.directory, held[Symbol.dispose]);
    }
    this.#jobsInCheckout++;
    return jobDirectory(visit.directory, () => void this.#jobsInCheckout--);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#worktrees?.catch(() => undefined))?.[Symbol.asyncDispose]();
  }

  async #open(): Promise<Worktrees | undefined> {
    const { directory, env } = this.#setting;
    return await canHaveWorktrees(directory, env) ? Worktrees.open(this.#setting) : undefined;
  }
}
