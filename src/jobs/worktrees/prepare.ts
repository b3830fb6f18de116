/**
 * Making a worktree ready to work in: from nothing, from the spare, or after an earlier job.
 *
 * @module
 */

import { join, relative } from "pathe";
import type { Env } from "../../lib/env.ts";
import { isUserError, messageOf, UserError } from "../../lib/errors.ts";
import { findProgram } from "../../lib/platform.ts";
import { requireProgram, runProcess } from "../../lib/process.ts";
import { removeTree } from "../../lib/tree.ts";
import { branchName, pinName } from "./branches.ts";
import { unusable } from "./clone.ts";
import { branchLabel } from "./collect.ts";
import {
  copyIncluded,
  type CopySetting,
  type DiskLimits,
  dropCopies,
  isOutdated,
  makeCopies,
  relocateCopies,
} from "./copies.ts";
import type { WorktreeVisit } from "./job_directory.ts";
import { TOP, type WorktreeRecord } from "./record.ts";
import type { Dependency, Untracked } from "./untracked.ts";
import type { Worktree } from "./worktree.ts";

export interface Preparation {
  /** The listener's working directory, as a real path. */
  readonly directory: string;
  readonly env: Env;
  /** The person's command that prepares each new worktree. */
  readonly setup?: readonly string[];
  readonly limits: DiskLimits;
}

function copySetting(
  { top }: Worktree,
  { env, limits }: Preparation,
  signal?: AbortSignal,
): CopySetting {
  return { checkout: top.source.checkout.root, env, limits, signal };
}

/** Readies a folder where no job has run, which may be missing or a spare, for a checkout. */
async function readyFolder(
  { place, top }: Worktree,
  dependencies: readonly Dependency[],
  setting: CopySetting,
): Promise<void> {
  await dropCopies(place, (copy) => isOutdated(copy, dependencies));
  if (!top.exists) {
    Deno.mkdirSync(place.path, { recursive: true });
    // First, so that every source file is newer than what was built from the person's edits.
    await makeCopies(place, dependencies.filter(({ isCache }) => isCache), setting);
  }
}

/** Does all that needs neither the subject nor the final path. */
export async function prepareSpare(
  spare: Worktree,
  base: string,
  preparation: Preparation,
  signal: AbortSignal,
): Promise<void> {
  const { place } = spare;
  const setting = copySetting(spare, preparation, signal);
  await empty(spare);
  const dependencies = preparation.setup ? [] : (await spare.untracked()).dependencies;
  await readyFolder(spare, dependencies, setting);
  await spare.checkOut(base, { signal });
  await makeCopies(place, dependencies.filter(({ isCache }) => !isCache), setting);
  const submodules = spare.submodules;
  place.update({ base, submodules, unfinished: false, usedAt: Date.now() });
}

async function empty({ place }: Worktree): Promise<void> {
  place.update({ unfinished: true, uncollected: false, copies: [] });
  await removeTree(place.path);
}

/** Makes a subject's worktree. `takeSpare` moves the spare to its place, if there is one. */
async function create(
  worktree: Worktree,
  base: string,
  dependencies: readonly Dependency[],
  preparation: Preparation,
  visit: WorktreeVisit,
  takeSpare: (base: string) => Promise<void>,
): Promise<void> {
  const { place, top: { source: { git } } } = worktree;
  const { signal } = visit;
  await empty(worktree);
  await takeSpare(base);
  await readyFolder(
    worktree,
    preparation.setup ? [] : dependencies,
    copySetting(worktree, preparation, signal),
  );
  if (preparation.setup) {
    // Not on the subject's branch, which may hold a job's commits: the setup is not sandboxed.
    await worktree.checkOut(base, { signal });
    await setUp(worktree, preparation.setup, preparation, visit);
  }

  const branch = await branchName(git, branchLabel(place));
  const work = place.workIn(TOP);
  const name = work.branches[""]?.name ?? branch;
  const tip = await git.resolve(`refs/heads/${name}`);
  const start = tip && !await git.isAncestor(tip, base) ? tip : base;
  if (start !== base) {
    base = (await git.attempt(["merge-base", base, start])).stdout.trim() || base;
    if (!work.branches[""]) {
      // A branch without a record is from before worktrees had git data of their own.
      const commits = await git.list(["rev-list", `${base}..${start}`]);
      place.setWork(TOP, { commits, foreign: commits, branches: { "": { name, commit: start } } });
    }
  } else if (work.branches[""]) {
    const { "": _merged, ...others } = work.branches;
    place.setWork(TOP, { ...work, branches: others });
  }
  await worktree.checkOut(start, { branch, signal });
  place.forgetGiven();
  place.update({ base, branch });
}

async function setUp(
  worktree: Worktree,
  setup: readonly string[],
  { env, directory }: Preparation,
  visit: WorktreeVisit,
): Promise<void> {
  const { root } = worktree.top.source.checkout;
  const cwd = join(worktree.place.path, relative(root, directory));
  const [program = "", ...args] = setup;
  for (const [, clone] of worktree.clones) await clone.openTo("unsandboxed");
  visit.note(`Setting up a new worktree: ${setup.join(" ")}`);
  const status = await runProcess({
    ...visit,
    // The person's own script need not be committed.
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
async function catchUp(
  worktree: Worktree,
  latest: string,
  dependencies: readonly Dependency[],
  signal?: AbortSignal,
): Promise<void> {
  const { place, top } = worktree;
  const { base, branch } = place.read();
  const git = await top.secure(signal);
  const isUntouched = top.head === `refs/heads/${branch}` && await git.resolve("HEAD") === base &&
    await worktree.isClean();
  if (!isUntouched || base === latest) return;
  // First, since the later commit may have files where a copy is.
  await dropCopies(place, (copy) => isOutdated(copy, dependencies));
  try {
    await worktree.checkOut(latest, { branch, signal });
  } catch {
    // Git has found an edit that the index hid, and the job can go on with what is there.
    signal?.throwIfAborted();
  }
  if (await git.resolve("HEAD") === latest) place.update({ base: latest });
}

async function recovered(
  { place, top }: Worktree,
  fallback: string,
): Promise<Partial<WorktreeRecord>> {
  const { git } = top.source;
  const base = await git.resolve(pinName(place.name, "base")) ?? fallback;
  return { base, branch: await branchName(git, place.name) };
}

/** Readies a held worktree for a job. Returns the dependencies that found no room on the disk. */
export async function prepare(
  worktree: Worktree,
  findingBase: Promise<string>,
  preparation: Preparation,
  visit: WorktreeVisit,
  takeSpare: (base: string) => Promise<void>,
): Promise<string[]> {
  const [base, untracked] = await Promise.all([findingBase, worktree.untracked()]);
  const isReused = worktree.place.isReady;
  try {
    return await makeReady(worktree, base, untracked, preparation, visit, takeSpare);
  } catch (error) {
    // Where a job has been, it or a power cut may have damaged anything.
    if (!isReused || visit.signal?.aborted || isUserError(error, "worktree_unusable")) throw error;
    throw unusable(`${worktree.place.path} cannot be used again: ${messageOf(error)}`);
  }
}

async function makeReady(
  worktree: Worktree,
  base: string,
  { dependencies, included }: Untracked,
  preparation: Preparation,
  visit: WorktreeVisit,
  takeSpare: (base: string) => Promise<void>,
): Promise<string[]> {
  const { place } = worktree;
  const { signal } = visit;
  const setting = copySetting(worktree, preparation, signal);
  if (place.isReady) {
    // Only a damaged record has no base.
    if (!place.read().base) place.update(await recovered(worktree, base));
    // The listener may have been killed, or the person may have committed there.
    await worktree.collect();
    await catchUp(worktree, base, dependencies, signal);
    await dropCopies(place);
  } else await create(worktree, base, dependencies, preparation, visit, takeSpare);
  const skipped = await makeCopies(place, dependencies.filter(({ isCache }) => !isCache), setting);
  relocateCopies(place);
  copyIncluded(included, setting.checkout, place.path);
  await worktree.showRefs(signal);
  place.update({
    repository: setting.checkout,
    included: [...new Set([...place.read().included, ...included])],
    unfinished: false,
    uncollected: true,
    usedAt: Date.now(),
    sparedAt: undefined,
  });
  return skipped;
}
