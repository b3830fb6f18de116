/**
 * Puts one commit on a branch of the remote, unless it has to be held back. It is safe to repeat.
 *
 * @module
 */

import type { WorktreePlace } from "../worktrees/record.ts";
import type { Repository } from "../worktrees/repository.ts";
import { type HoldBack, holdBack, largeFilesIn, type Rules } from "./hold_back.ts";
import type { Remote } from "./remote.ts";

export interface PushRequest extends Rules {
  readonly remote: Remote;
  readonly repository: Repository;
  readonly place: WorktreePlace;
  readonly branch: string;
  readonly commit: string;
  /** The commits that we have pushed to the branch, or tried to. */
  readonly ours: readonly string[];
  /** Called just before the push, to write that down. */
  onPush(): void;
  readonly signal: AbortSignal;
}

export type PushResult =
  | { readonly is: "pushed"; readonly link?: string }
  /** The base has all of it already. */
  | { readonly is: "merged" }
  | { readonly is: "held"; readonly held: HoldBack };

export async function pushCommit(request: PushRequest): Promise<PushResult> {
  const { remote, repository, place, branch, commit, signal } = request;
  const { git } = repository;
  const heads = await remote.heads(signal);
  const current = async (name: string): Promise<string> => {
    const id = heads.get(name);
    return id && (await git.missing([id])).length === 0 ? id : await remote.fetch(name, signal);
  };
  const base = await current(await remote.base(signal));
  if (await git.isAncestor(commit, base)) return { is: "merged" };

  const tip = heads.has(branch) ? await current(branch) : undefined;
  if (tip && await git.isAncestor(commit, tip)) {
    // A job that drops its last commit means the branch to go back.
    if (tip === commit || !request.ours.includes(tip)) return { is: "pushed" };
  }
  const lost = tip ? await git.list(["rev-list", tip, `^${commit}`, `^${base}`]) : [];
  const byJobs = place.commitsByJobs();
  if (lost.length > 0 && !(request.ours.includes(tip!) && lost.every((id) => byJobs.has(id)))) {
    return { is: "held", held: { why: "overwrite" } };
  }

  const published = [base, tip ?? base, ...heads.values()].map((id) => `^${id}`);
  const lacking = (...flags: string[]): Promise<string[]> =>
    git.list(["rev-list", ...flags, "--ignore-missing", "--stdin"], [commit, ...published]);
  const [commits, objects] = [await lacking(), await lacking("--objects", "--no-object-names")];
  const largeFiles = await largeFilesIn(repository, objects);
  const outgoing = {
    repository,
    place,
    commit,
    commits,
    objects,
    largeFiles,
    published,
    base,
    tip,
  };
  const held = await holdBack(outgoing, request);
  if (held) return { is: "held", held };

  request.onPush();
  await remote.pushLargeFiles(largeFiles, signal);
  const pushed = await remote.push({ branch, commit, expected: tip }, signal);
  return "refusal" in pushed
    ? { is: "held", held: { why: "push_refused", said: pushed.refusal } }
    : { is: "pushed", link: pushed.link };
}

/** What became of a job's commits under `--deliver push` or `pr`. `branch` is the remote's. */
export type DeliveryOutcome =
  | { readonly is: "pushed"; readonly branch: string; readonly link?: string }
  | { readonly is: "pull_request"; readonly link: string }
  /** People have been told of all of them before. */
  | { readonly is: "unchanged" }
  | { readonly is: "held"; readonly held: HoldBack };
