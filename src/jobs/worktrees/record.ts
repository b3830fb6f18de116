/**
 * Where one subject's worktree is, and the record that we keep beside it, out of the job's reach.
 *
 * @module
 */

import * as z from "zod/mini";
import { isUserError } from "../../lib/errors.ts";
import { exists, filesIn, readText, remove, writeAtomic } from "../../lib/files.ts";
import { tryParse } from "../../lib/json.ts";
import { lock, type LockOptions } from "../../lib/lock.ts";
import { basename, join } from "../../lib/paths.ts";
import { copySchema } from "./copies.ts";
import type { Refs } from "./git.ts";

const texts = z._default(z.array(z.string()), () => []);

/** What jobs have done in one repository: the person's, or a submodule. */
const workSchema = z.object({
  /** The commits that came out of the worktree, but for those that it was given. */
  commits: texts,
  /** Those of `commits` that the person's repository had first, so that no job made them. */
  foreign: texts,
  /** The branches that we keep there, by the job's name for each. `""` is the subject's own. */
  branches: z._default(
    z.record(z.string(), z.object({ name: z.string(), commit: z.string() })),
    () => ({}),
  ),
});

const recordSchema = z.object({
  /** The top of the person's checkout. */
  repository: z.optional(z.string()),
  /** The commit that the worktree was made from or last moved up to. */
  base: z.optional(z.string()),
  /** The branch that it was made on. */
  branch: z.optional(z.string()),
  /** What its branches are called, if the subject has a key. */
  label: z.optional(z.string()),
  /** How many times the subject's work was merged, after which it goes on under a new name. */
  merges: z._default(z.number(), 0),
  /** It is being made or removed, so it holds no work. */
  unfinished: z.optional(z.boolean()),
  /** A job has run in it since its commits were last collected. */
  uncollected: z.optional(z.boolean()),
  usedAt: z._default(z.number(), 0),
  /** When pruning last found work in it. */
  sparedAt: z.optional(z.number()),
  /** By each repository's path in the worktree, which is `.` for the top one. */
  work: z._default(z.record(z.string(), workSchema), () => ({})),
  copies: z._default(z.array(copySchema), () => []),
  /** The files that `.worktreeinclude` has ever brought. */
  included: texts,
  /** In the spare's record: those that the checkout had when it was made. */
  submodules: texts,
});

export type Work = z.infer<typeof workSchema>;
export type WorktreeRecord = z.infer<typeof recordSchema>;

export const TOP = ".";
const RECORDS = ".records";
const SPARE = ".spare";

export class WorktreePlace {
  readonly name: string;
  readonly path: string;
  readonly #files: string;

  /** `folder` holds all the worktrees of one checkout. */
  constructor(folder: string, name: string) {
    this.name = name;
    this.path = join(folder, name);
    this.#files = join(folder, RECORDS, name);
  }

  static spareIn(folder: string): WorktreePlace {
    return new WorktreePlace(folder, SPARE);
  }

  /** Those of subjects. */
  static allIn(folder: string): WorktreePlace[] {
    return filesIn(join(folder, RECORDS)).filter((path) => path.endsWith(".lock"))
      .map((path) => basename(path, ".lock")).filter((name) => name !== SPARE)
      .map((name) => new WorktreePlace(folder, name));
  }

  /** Whether it is there, and whole. */
  get isReady(): boolean {
    return exists(this.path) && !this.read().unfinished;
  }

  /** The name of the subject's branch, less its prefix. */
  get label(): string {
    const { label = this.name, merges } = this.read();
    return merges ? `${label}-round-${merges + 1}` : label;
  }

  /** What we put in it that is never to be committed. */
  get copied(): string[] {
    const { copies, included } = this.read();
    return [...copies.map(({ path }) => path), ...included];
  }

  /** Whether a follow-up has commits to go on from, even if the folder is gone. */
  get hasBranch(): boolean {
    return Object.values(this.read().work).some(({ branches }) => Object.keys(branches).length > 0);
  }

  /** A damaged record reads as that of a finished worktree, whose content is then left alone. */
  read(): WorktreeRecord {
    const stored = tryParse(readText(`${this.#files}.json`) ?? "");
    return recordSchema.safeParse(stored).data ?? recordSchema.parse({});
  }

  update(change: Partial<WorktreeRecord>): void {
    const before = this.read();
    const after = { ...before, ...change };
    // Nothing is lost with a half-made worktree, but a stale `unfinished` marks work as disposable.
    const durable = !after.unfinished || Object.keys(after.work).length > 0;
    writeAtomic(`${this.#files}.json`, JSON.stringify(after), { durable });
  }

  workIn(path: string): Work {
    return this.read().work[path] ?? workSchema.parse({});
  }

  /** The collected commits that a job made in one repository, as against merged or was given. */
  commitsByJobs(path = TOP): Set<string> {
    const { commits, foreign } = this.workIn(path);
    return new Set(commits).difference(new Set(foreign));
  }

  setWork(path: string, work: Work): void {
    this.update({ work: { ...this.read().work, [path]: work } });
  }

  /** The person's refs as each repository in the worktree was last given them. They can be many. */
  readGiven(): Record<string, Refs | undefined> {
    const schema = z.record(z.string(), z.record(z.string(), z.string()));
    return schema.safeParse(tryParse(readText(`${this.#files}.refs`) ?? "")).data ?? {};
  }

  writeGiven(given: Record<string, Refs | undefined>): void {
    writeAtomic(`${this.#files}.refs`, JSON.stringify(given));
  }

  forgetGiven(): void {
    remove(`${this.#files}.refs`);
  }

  /** Keeps jobs and pruning, in any process, out of the worktree. */
  async hold(options: LockOptions): Promise<Disposable> {
    const held = await lock(`${this.#files}.lock`, options);
    if (exists(`${this.#files}.lock`)) return held;
    // `forget` deleted the file between our opening and locking it.
    held[Symbol.dispose]();
    return await this.hold(options);
  }

  async holdIfIdle(): Promise<Disposable | undefined> {
    try {
      return await this.hold({ timeoutMs: 0 });
    } catch (error) {
      if (!isUserError(error, "locked")) throw error;
    }
  }

  /** Only while it is held. */
  forget(): void {
    for (const ending of ["json", "refs", "lock"]) remove(`${this.#files}.${ending}`);
  }
}
