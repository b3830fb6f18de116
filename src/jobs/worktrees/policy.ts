/**
 * Where each job works.
 *
 * In a repository, a bundled runner's job always gets its subject's worktree. A command of the
 * person's own works in the checkout, unless it has several slots, finds the checkout taken, or its
 * subject has a worktree already.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { findCheckout } from "../../lib/git.ts";
import { isUserError, usageError } from "../../lib/errors.ts";
import { basename, dirname, isInside, relative } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { quote } from "../../lib/shell.ts";
import { checkReadable } from "./check.ts";
import { type Candidate, labelOf } from "./choice.ts";
import { DISK_LIMITS, type DiskLimits } from "./copies.ts";
import { FolderLocks } from "./folder_locks.ts";
import { Git } from "./git.ts";
import { checkInPlace, checkoutsBelow, inPlace } from "./in_place.ts";
import type { DirectoryRequest, JobDirectory } from "./job_directory.ts";
import { worktreesTop } from "./location.ts";
import { Repository } from "./repository.ts";
import { StoredChoices } from "./stored_choices.ts";
import { Worktrees, type WorktreeSetting } from "./worktrees.ts";

export interface PolicySetting extends Omit<WorktreeSetting, "limits"> {
  /** What the flags ask for. */
  readonly wanted: "always" | "never" | "default";
  /** From `--repo`, as real paths. */
  readonly repositories: readonly string[];
  /** Whether the job is Claude Code or Codex, run by us. */
  readonly bundled: boolean;
  readonly slots: number;
  /** @default DISK_LIMITS */
  readonly limits?: DiskLimits;
}

/** A folder that jobs are for. */
interface Project extends Candidate {
  /** Absent if it has no commit to start from, or if none are wanted. */
  readonly worktrees?: Worktrees;
}

export class WorktreePolicy implements AsyncDisposable {
  readonly #setting: PolicySetting;
  readonly #projects: Project[] = [];
  /** Folders that jobs have asked for. */
  readonly #others = new Map<string, Project>();
  readonly #locks: FolderLocks;
  readonly #choices: StoredChoices | undefined;
  readonly #isForEveryJob: boolean;

  private constructor(setting: PolicySetting) {
    const { env, directory, agent, repositories } = setting;
    const top = worktreesTop(env, directory);
    this.#setting = setting;
    this.#locks = new FolderLocks(setting.home);
    this.#choices = repositories.length > 0 ? new StoredChoices(top, agent) : undefined;
    this.#isForEveryJob = isForEveryJob(setting);
  }

  /** Throws a `UserError` for whatever would fail every job. */
  static async open(setting: PolicySetting): Promise<WorktreePolicy> {
    const policy = new WorktreePolicy(setting);
    const projects = policy.#projects;
    const { repositories, directory } = setting;
    for (const folder of repositories.length > 0 ? new Set(repositories) : [directory]) {
      projects.push(await projectAt(folder, setting));
    }
    const twin = projects.find((project) => !labelOf(project, projects));
    if (twin && projects.length > 1) {
      throw usageError(
        `No name tells ${twin.directory} from another --repo.`,
        "List only one of them, or rename its folder.",
      );
    }
    return policy;
  }

  /** The listener's directory, or each `--repo`. */
  get directories(): string[] {
    return this.#projects.map(({ directory }) => directory);
  }

  /** Where the worktrees are, if every job gets one. */
  get folder(): string | undefined {
    const [first, second] = this.#isForEveryJob ? this.all : [];
    return second ? dirname(second.folder) : first?.folder;
  }

  /** Starts what runs in the background: collecting after a crash, pruning, and the spares. */
  start({ spare }: { spare: boolean }): void {
    for (const worktrees of this.all) worktrees.start({ spare: spare && this.#isForEveryJob });
  }

  /** The job's directory, until disposed of. */
  async enter(asked: DirectoryRequest): Promise<JobDirectory> {
    const { project, request } = await this.#route(asked);
    const worktrees = project?.worktrees;
    if (!worktrees) {
      // The slots of a person's own command share its folder, as they asked.
      const lock = await this.#locks.hold(request, !this.#setting.bundled);
      return inPlace(request, this.#setting, lock);
    }
    const needsOne = this.#isForEveryJob || await worktrees.has(request.subject);
    const lock = needsOne ? undefined : await this.#locks.tryHold(request.directory, false);
    return lock ? inPlace(request, this.#setting, lock) : worktrees.enter(request);
  }

  /** The worktrees among which `subject` has its own, or a branch. */
  async worktreesOf(subject: string): Promise<Worktrees | undefined> {
    for (const worktrees of this.all) if (await worktrees.has(subject)) return worktrees;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.all.map((worktrees) => worktrees[Symbol.asyncDispose]()));
  }

  get all(): Worktrees[] {
    return [...this.#projects, ...this.#others.values()].flatMap(({ worktrees }) =>
      worktrees ?? []
    );
  }

  async #route(
    request: DirectoryRequest,
  ): Promise<{ project?: Project; request: DirectoryRequest }> {
    const { directory, subject } = request;
    if (this.#choices && request.facts) {
      const earlier = await this.worktreesOf(subject);
      const known = earlier && this.#projects.find(({ worktrees }) => worktrees === earlier);
      const project = await this.#choices.settle(this.#projects, subject, request.facts, known);
      return { project, request: { ...request, directory: project.directory } };
    }
    const listed = this.#projects.findLast((project) => isInside(directory, project.directory));
    if (listed || !this.#setting.bundled) return { project: listed, request };
    // A dispatched job may name another allowed folder, which a bundled runner must not edit either.
    if (!this.#others.has(directory)) {
      const wanted = this.#setting.wanted === "never" ? "never" : "default";
      const setting = { ...this.#setting, wanted, repositories: [], setup: undefined } as const;
      this.#others.set(directory, await projectAt(directory, setting));
    }
    return { project: this.#others.get(directory), request };
  }
}

async function projectAt(directory: string, setting: PolicySetting): Promise<Project> {
  const { wanted, env, bundled, repositories, limits = DISK_LIMITS } = setting;
  if (bundled && wanted !== "never") await checkReadable(directory, env);
  const repository = await committedRepository(directory, env);
  if (setting.sandboxed && (!repository || wanted === "never")) await checkInPlace(directory, env);
  if (!repository) {
    const lack = `git and a repository in which ${directory} is committed.`;
    if (repositories.length > 0) {
      throw usageError(`--repo needs ${lack}`, "Commit it first, or leave it out.");
    }
    if (wanted === "always") {
      throw usageError(`Worktrees need ${lack}`, "Commit it first, or pass --no-worktrees.");
    }
    if (bundled) refuseRepositoriesIn(directory);
    return { directory, remotes: [] };
  }
  const remotes = repository.settings.filter(({ key }) => /^remote\..+\.url$/.test(key)).map((
    { value },
  ) => value);
  if (wanted === "never") return { directory, remotes };
  const opening = Worktrees.open({ ...setting, directory, limits }, repository);
  const worktrees = await opening.catch((error) => {
    // A command with one slot can do without them.
    if (isForEveryJob(setting) || !isUserError(error)) throw error;
    return undefined;
  });
  return { directory, worktrees, remotes };
}

function isForEveryJob({ wanted, bundled, slots }: PolicySetting): boolean {
  return wanted === "always" || bundled || slots > 1;
}

function refuseRepositoriesIn(directory: string): void {
  const [first] = checkoutsBelow(directory);
  if (!first) return;
  throw usageError(
    `${directory} is a folder of repositories, such as ${basename(first.root)}.`,
    `Name each one that jobs are for, as in --repo ${quote(first.root)}`,
    "working_directory_refused",
  );
}

/** The repository that `directory` is a committed part of, if any. */
async function committedRepository(directory: string, env: Env): Promise<Repository | undefined> {
  const checkout = findCheckout(directory);
  if (!checkout || !findProgram("git", env, directory)) return undefined;
  const tree = await new Git(checkout, env).resolve(`HEAD:${relative(checkout.root, directory)}`);
  return tree ? await Repository.open(checkout, env) : undefined;
}
