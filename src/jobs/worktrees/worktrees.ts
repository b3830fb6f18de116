/**
 * The worktrees of one checkout: one for each subject, so that jobs touch neither each other nor
 * the person's files, and a spare.
 *
 * @module
 */

import type { DirectoryAccess } from "../../hosts/runner/sandbox.ts";
import { systemClock } from "../../lib/clock.ts";
import { variable } from "../../lib/env.ts";
import { messageOf, usageError } from "../../lib/errors.ts";
import { exists, makePrivateDirectory, remove } from "../../lib/files.ts";
import type { Checkout } from "../../lib/git.ts";
import { isInside, join, realPath, relative } from "../../lib/paths.ts";
import { requireProgram } from "../../lib/process.ts";
import { directoryWithin } from "../working_directory.ts";
import { BackgroundTask } from "./background_task.ts";
import { changeOf } from "./collect.ts";
import { checkLayout } from "./check.ts";
import { guardFolders, withFoldersFixed } from "./guard.ts";
import type { DirectoryRequest, JobDirectory } from "./job_directory.ts";
import { FOLDER_VARIABLE, folderName, subjectName, worktreesTop } from "./location.ts";
import { migrateIfLinked } from "./migrate.ts";
import { Preparation, type PreparationSetting } from "./prepare.ts";
import { KEPT_COUNT, pruneAll, type PruneSetting, removeIfSafe } from "./prune.ts";
import { WorktreePlace } from "./record.ts";
import { relocatedVariables } from "./relocate.ts";
import { Repository } from "./repository.ts";
import { Worktree } from "./worktree.ts";

const NEXT_SPARE_AFTER_MS = 2000;

export interface WorktreeSetting extends PreparationSetting, PruneSetting {
  /** The client's home. */
  readonly home: string;
  readonly sandboxed: boolean;
  /** The commit that a worktree starts from, which `repository` must hold. @default its `HEAD` */
  baseOf?(repository: Repository, signal?: AbortSignal): Promise<string | undefined>;
}

export class Worktrees implements AsyncDisposable {
  /** Holds this checkout's worktrees. */
  readonly folder: string;
  readonly checkout: Checkout;
  readonly #setting: WorktreeSetting;
  readonly #closing = new AbortController();
  readonly #pruning = new BackgroundTask(() =>
    pruneAll(this, this.#setting, (place) => this.#load(place))
  );
  readonly #makingSpare = new BackgroundTask(() => this.#makeSpare());
  #keepsSpare = false;

  private constructor(setting: WorktreeSetting, checkout: Checkout, folder: string) {
    this.#setting = setting;
    this.checkout = checkout;
    this.folder = folder;
  }

  /** Throws a `UserError` for whatever would fail every job. */
  static async open(setting: WorktreeSetting, repository: Repository): Promise<Worktrees> {
    const { checkout } = repository;
    const { directory, env, home, setup } = setting;
    if (setup?.[0]) requireProgram(setup[0], env, directory);
    await checkLayout(repository);
    const top = worktreesTop(env, directory);
    const refuse = (reason: string): Error =>
      usageError(
        `Worktrees cannot be kept in ${top} (${reason}).`,
        `Set ${FOLDER_VARIABLE} to a folder that you can write to, outside the client's home and the repository.`,
      );
    if (isInside(top, home)) throw refuse("jobs may not read the client's home");
    if (variable(env, FOLDER_VARIABLE) && isInside(top, checkout.root)) {
      throw refuse("it is inside the repository");
    }
    const folder = join(top, await folderName(checkout.root));
    try {
      makePrivateDirectory(folder);
      remove(Deno.makeTempDirSync({ dir: folder, prefix: "." }));
    } catch (error) {
      throw refuse(messageOf(error));
    }
    return new Worktrees(setting, checkout, realPath(folder));
  }

  /** Starts the work in the background. With `spare`, one worktree is kept ready. */
  start({ spare }: { spare: boolean }): void {
    this.#keepsSpare = spare;
    this.#pruning.request();
    this.#makingSpare.request();
  }

  /** Whether the subject has a worktree here, or commits to go on from. */
  async has(subject: string): Promise<boolean> {
    const place = await this.placeOf(subject);
    return place.isReady || place.hasBranch;
  }

  async placeOf(subject: string): Promise<WorktreePlace> {
    return new WorktreePlace(this.folder, await subjectName(this.#setting.agent, subject));
  }

  async enter(request: DirectoryRequest): Promise<JobDirectory> {
    const { env, sandboxed } = this.#setting;
    const { root } = this.checkout;
    const place = await this.placeOf(request.subject);
    // Quick jobs make worktrees faster than they can be removed.
    if (this.#pruning.backlog > KEPT_COUNT) await this.#pruning.finished();
    using held = new DisposableStack();
    held.defer(() => this.#pruning.request());
    held.use(await place.hold({ signal: request.signal, timeoutMs: Infinity }));

    const worktree = await this.#load(place);
    const { source } = worktree.top;
    // Making the next spare would take the disk and a core from the host as it starts.
    const makeSpare = (): void => this.#makingSpare.request();
    held.defer(makeSpare);
    const skipped = await new Preparation(worktree, this.#setting, request.signal).forJob(
      this.#base(source, request.signal),
      request,
      (base) => this.#takeSpare(worktree, base, request.signal),
    );
    held.defer(systemClock.after(NEXT_SPARE_AFTER_MS, makeSpare));
    const open = (): Promise<void> => worktree.openTo(sandboxed ? "sandboxed" : "unsandboxed");
    await open();

    // A job may have replaced the folder with a link, which must not lead the next one outside.
    const inner = relative(root, request.directory);
    const directory = directoryWithin(inner, place.path, [place.path]);
    const { branch } = place.read();
    const remarks = [
      ...directory ? [] : [`It has no folder ${inner}, so the job starts at its top.`],
      ...skipped.map((path) => `The disk is nearly full, so ${path} was not copied.`),
    ];
    for (const text of [`Working in ${place.path}, on the branch ${branch}.`, ...remarks]) {
      request.note(text);
    }
    const access = accessTo(worktree, sandboxed ? directory : undefined);

    let isCollected = false;
    const kept = held.move();
    return {
      directory: directory ?? place.path,
      checkout: root,
      access,
      env: relocatedVariables(env, root, place.path),
      briefing: [briefing(place.path, root), ...remarks].join(" "),
      // An index that the job damaged is no reason to lose its commits.
      uncommitted: () => worktree.uncommitted().catch(() => []),
      async collect() {
        isCollected = false;
        await worktree.collect();
        await open();
        isCollected = true;
        return changeOf(place.read(), source.git);
      },
      [Symbol.dispose]() {
        using _kept = kept;
        if (isCollected) place.update({ uncollected: false, usedAt: Date.now() });
      },
    };
  }

  /**
   * For when the subject's work has been merged: removes its worktree, and gives later work a new
   * branch. One with uncommitted work stays as it is, and then this returns `false`.
   */
  async retire(subject: string, signal?: AbortSignal): Promise<boolean> {
    const place = await this.placeOf(subject);
    using _held = await place.hold({ signal, timeoutMs: Infinity });
    const worktree = await this.#load(place);
    const { merges } = place.read();
    if (!await removeIfSafe(worktree)) return false;
    place.update({ merges: merges + 1, work: {}, base: undefined });
    return true;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#pruning.finished(), this.#makingSpare.finished()]);
  }

  async #load(place: WorktreePlace): Promise<Worktree> {
    const repository = await Repository.open(this.checkout, this.#setting.env);
    const worktree = await Worktree.at(place, repository);
    await migrateIfLinked(worktree);
    return worktree;
  }

  async #base(repository: Repository, signal?: AbortSignal): Promise<string> {
    return await this.#setting.baseOf?.(repository, signal) ??
      (await repository.git.run(["rev-parse", "--verify", "HEAD"])).trim();
  }

  async #makeSpare(): Promise<void> {
    if (!this.#keepsSpare || this.#closing.signal.aborted) return;
    const place = WorktreePlace.spareIn(this.folder);
    using held = await place.holdIfIdle();
    if (!held || place.isReady) return;
    const spare = await this.#load(place);
    const { signal } = this.#closing;
    const base = await this.#base(spare.top.source, signal);
    await new Preparation(spare, this.#setting, signal).asSpare(base);
  }

  /** One that is being made is waited for, which is sooner than making another beside it. */
  async #takeSpare(
    { place, top, submodules: wanted }: Worktree,
    latest: string,
    signal?: AbortSignal,
  ): Promise<void> {
    const spare = WorktreePlace.spareIn(this.folder);
    if (!exists(spare.path)) return;
    using _held = await spare.hold({ signal, timeoutMs: Infinity });
    if (!spare.isReady) return;
    const { base = "", copies, submodules } = spare.read();
    spare.update({ unfinished: true });
    const isUsable = submodules.join() === wanted.join() &&
      (base === latest || (await top.source.git.missing([base])).length === 0);
    if (!isUsable) return;
    place.update({ copies });
    Deno.renameSync(spare.path, place.path);
  }
}

/** With `guarded`, the job cannot make a repository between the worktree's top and that folder. */
function accessTo({ place, clones }: Worktree, guarded: string | undefined): DirectoryAccess {
  const all = clones.map((clone) => clone.access);
  const guards = withFoldersFixed({
    writable: [place.path],
    readable: [],
    readOnly: guarded ? guardFolders(guarded, clones.map(({ root }) => root)) : [],
  });
  const joined = (kind: keyof DirectoryAccess): string[] =>
    [guards, ...all].flatMap((access) => access[kind]);
  return {
    writable: joined("writable"),
    readable: joined("readable"),
    readOnly: joined("readOnly"),
  };
}

function briefing(worktree: string, checkout: string): string {
  return `You work in ${worktree}, this subject's own copy of the repository at ${checkout}, ` +
    "with the dependencies that are installed there. Commit your work here, on any branch: after " +
    "each run your commits are collected onto a papaya/ branch in that repository, so nothing " +
    "needs pushing. Uncommitted files reach nobody, and stay here for a follow-up.";
}
