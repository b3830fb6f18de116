/**
 * Making a worktree ready to work in: from nothing, from the spare, or after an earlier job.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { isUserError, messageOf, UserError } from "../../lib/errors.ts";
import { join, relative } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { requireProgram, runProcess } from "../../lib/process.ts";
import { branchName, labelFor, pinName } from "./branches.ts";
import { unusable } from "./clone.ts";
import {
  copyIncluded,
  type CopySetting,
  type DiskLimits,
  dropCopies,
  isOutdated,
  makeCopies,
  relocateCopies,
} from "./copies.ts";
import type { DirectoryRequest } from "./job_directory.ts";
import { TOP } from "./record.ts";
import type { Dependency } from "./untracked.ts";
import type { Worktree } from "./worktree.ts";

export interface PreparationSetting {
  /** The listener's working directory, as a real path. */
  readonly directory: string;
  readonly env: Env;
  /** The agent's ref. */
  readonly agent: string;
  /** The person's command that prepares each new worktree. */
  readonly setup?: readonly string[];
  readonly limits: DiskLimits;
}

/** The worktree must be held. */
export class Preparation {
  readonly #worktree: Worktree;
  readonly #setting: PreparationSetting & CopySetting;

  constructor(worktree: Worktree, setting: PreparationSetting, signal: AbortSignal | undefined) {
    this.#worktree = worktree;
    this.#setting = { ...setting, checkout: worktree.top.source.checkout.root, signal };
  }

  /** Does all that needs neither the subject nor the final path. */
  async asSpare(base: string): Promise<void> {
    const [spare, setting] = [this.#worktree, this.#setting];
    await spare.clear();
    const dependencies = setting.setup ? [] : (await spare.untracked()).dependencies;
    await this.#makeFolder(dependencies);
    await spare.checkOut(base, setting);
    await makeCopies(spare.place, dependencies.filter(({ isCache }) => !isCache), setting);
    const { submodules } = spare;
    spare.place.update({ base, submodules, unfinished: false, usedAt: Date.now() });
  }

  /** Returns the dependencies that found no room on the disk. */
  async forJob(
    findingBase: Promise<string>,
    request: DirectoryRequest,
    takeSpare: (base: string) => Promise<void>,
  ): Promise<string[]> {
    const [worktree, setting, { place }] = [this.#worktree, this.#setting, this.#worktree];
    const [base, { dependencies, included }] = await Promise.all([
      findingBase,
      worktree.untracked(),
    ]);
    const isReused = place.isReady;
    try {
      if (isReused) await this.#reuse(base, dependencies);
      else {
        await worktree.clear();
        await takeSpare(base);
        await this.#makeFolder(setting.setup ? [] : dependencies);
        if (setting.setup) await this.#runSetup(setting.setup, base, request);
        await this.#checkOutBranch(base, request.key);
      }
      const skipped = await makeCopies(
        place,
        dependencies.filter(({ isCache }) => !isCache),
        setting,
      );
      relocateCopies(place);
      copyIncluded(included, setting.checkout, place.path);
      await worktree.showRefs(setting.signal);
      place.update({
        repository: setting.checkout,
        included: [...new Set([...place.read().included, ...included])],
        unfinished: false,
        uncollected: true,
        usedAt: Date.now(),
        sparedAt: undefined,
      });
      return skipped;
    } catch (error) {
      // Where a job has been, it or a power cut may have damaged anything.
      if (!isReused || setting.signal?.aborted || isUserError(error, "worktree_unusable")) {
        throw error;
      }
      throw unusable(`${place.path} cannot be used again: ${messageOf(error)}`);
    }
  }

  /** No job has run in the folder, which may be missing or a spare. */
  async #makeFolder(dependencies: readonly Dependency[]): Promise<void> {
    const { place, top } = this.#worktree;
    await dropCopies(place, (copy) => isOutdated(copy, dependencies));
    if (top.exists) return;
    Deno.mkdirSync(place.path, { recursive: true });
    // First, so that every source file is newer than what was built from the person's edits.
    await makeCopies(place, dependencies.filter(({ isCache }) => isCache), this.#setting);
  }

  /** On `base`, since the subject's branch may hold a job's commits and this is not sandboxed. */
  async #runSetup(
    setup: readonly string[],
    base: string,
    request: DirectoryRequest,
  ): Promise<void> {
    const { checkout, directory, env } = this.#setting;
    const cwd = join(this.#worktree.place.path, relative(checkout, directory));
    const [program = "", ...args] = setup;
    await this.#worktree.checkOut(base, this.#setting);
    await this.#worktree.openTo("unsandboxed");
    request.note(`Setting up a new worktree: ${setup.join(" ")}`);
    const status = await runProcess({
      ...request,
      // The person's own script need not be committed.
      argv: [findProgram(program, env, cwd) ?? requireProgram(program, env, directory), ...args],
      cwd,
      env: { ...env, PWD: cwd, PAPAYA_CHECKOUT: checkout, PAPAYA_AGENT_TOKEN: undefined },
    });
    if (status === 0) return;
    throw new UserError(`The worktree's setup command exited with status ${status}.`, {
      hint: "Its output is in papaya-agent logs.",
    });
  }

  /** The subject's branch goes on from its commits, unless `base` has them all. */
  async #checkOutBranch(base: string, key: string | null | undefined): Promise<void> {
    const { place, top: { source: { git } } } = this.#worktree;
    const refs = await git.refs("refs/heads", pinName(place.name, ""));
    if (key && !place.read().branch) {
      place.update({ label: labelFor(refs, place.name, `${this.#setting.agent}-${key}`) });
    }
    const branch = branchName(refs, place.label);
    const work = place.workIn(TOP);
    const { "": own, ...others } = work.branches;
    const name = own?.name ?? branch;
    const tip = refs[`refs/heads/${name}`];
    const start = tip && !await git.isAncestor(tip, base) ? tip : base;
    if (start !== base) {
      base = await git.mergeBase(base, start);
      if (!own) {
        // Its record was deleted, or is from before worktrees had git data of their own.
        const commits = await git.list(["rev-list", `${base}..${start}`]);
        place.setWork(TOP, {
          commits,
          foreign: commits,
          branches: { "": { name, commit: start } },
        });
      }
    } else if (own) place.setWork(TOP, { ...work, branches: others });
    await this.#worktree.checkOut(start, { ...this.#setting, branch });
    place.forgetGiven();
    place.update({ base, branch });
  }

  /** A subject that has changed nothing follows the checkout, or it would answer from old code. */
  async #reuse(latest: string, dependencies: readonly Dependency[]): Promise<void> {
    const [worktree, { signal }] = [this.#worktree, this.#setting];
    const { place, top } = worktree;
    // Only a damaged record has no base.
    if (!place.read().base) {
      const refs = await top.source.git.refs();
      const base = refs[pinName(place.name, "base")] ?? latest;
      place.update({ base, branch: branchName(refs, place.label) });
    }
    // The listener may have been killed, or the person may have committed there.
    await worktree.collect();
    const { base, branch } = place.read();
    const git = await top.secure(signal);
    const moves = top.head === `refs/heads/${branch}` &&
      await git.resolve("HEAD") === base && await worktree.isClean() && base !== latest;
    // First, since the later commit may have files where a copy is.
    await dropCopies(place, (copy) => moves && isOutdated(copy, dependencies));
    if (!moves) return;
    // If git finds an edit that the index hid, the job can go on with what is there.
    await worktree.checkOut(latest, { branch, signal }).catch(() => signal?.throwIfAborted());
    if (await git.resolve("HEAD") === latest) place.update({ base: latest });
  }
}
