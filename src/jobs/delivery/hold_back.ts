/**
 * Why a job's commits may not leave this machine. Every commit that the remote lacks is looked at,
 * since a later one that undoes it publishes it all the same.
 *
 * @module
 */

import { exists } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { lfsPath } from "../worktrees/lfs.ts";
import type { WorktreePlace } from "../worktrees/record.ts";
import type { Repository } from "../worktrees/repository.ts";
import { SecretFinder } from "./secrets.ts";

export type HoldBack =
  | { readonly why: "foreign_commit" | "copied_commit"; readonly commit: string }
  | { readonly why: "ci_change" | "included_file" | "submodule"; readonly path: string }
  | { readonly why: "secret" | "overwrite" }
  | { readonly why: "push_refused" | "pull_request_refused"; readonly said: string };

export interface Outgoing {
  readonly repository: Repository;
  readonly place: WorktreePlace;
  readonly commit: string;
  /** The commits and all other objects that the remote lacks. */
  readonly commits: readonly string[];
  readonly objects: readonly string[];
  /** The ids of the Git LFS files among them. */
  readonly largeFiles: readonly string[];
  /** Lines with which `git rev-list` leaves out what the remote has. */
  readonly published: readonly string[];
  /** On the remote: the base's commit, and the branch's if it is there. */
  readonly base: string;
  readonly tip: string | undefined;
}

export interface Rules {
  readonly allowCiChanges: boolean;
  readonly secrets: readonly string[];
}

const CI_FOLDERS = [
  "\\.(github|gitea|forgejo)/(workflows|actions)",
  "\\.gitlab/ci|\\.(circleci|buildkite|woodpecker|semaphore|teamcity|tekton|azure-pipelines)",
];
const CI_FILES = [
  "Jenkinsfile[^/]*|\\.(drone|cirrus)\\.(star|jsonnet)",
  "([^/]*\\.gitlab-ci|\\.(travis|drone|cirrus|woodpecker)|\\.?appveyor|action)\\.ya?ml",
  "(azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)[^/]*\\.ya?ml",
];
/** A link in place of a whole folder counts too. */
const CI_DEFINITION = new RegExp(
  `^\\.github$|^(${CI_FOLDERS.join("|")})(/|$)|(^|/)(${CI_FILES.join("|")})$`,
  "i",
);
const NAMES = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];

export function isCiDefinition(path: string): boolean {
  return CI_DEFINITION.test(path);
}

export async function holdBack(outgoing: Outgoing, rules: Rules): Promise<HoldBack | undefined> {
  const byJobs = outgoing.place.commitsByJobs();
  const foreign = outgoing.commits.find((id) => !byJobs.has(id));
  if (foreign) return { why: "foreign_commit", commit: foreign };
  const original = await copiedCommit(outgoing, byJobs);
  if (original) return { why: "copied_commit", commit: original };

  const changed = await changedPaths(outgoing);
  const definition = !rules.allowCiChanges && [...changed].find(isCiDefinition);
  if (definition) return { why: "ci_change", path: definition };
  const included = await includedFile(outgoing, changed);
  if (included) return { why: "included_file", path: included };
  if (await holdsSecret(outgoing, rules.secrets)) return { why: "secret" };
  const submodule = await unpublishedSubmodule(outgoing, changed);
  return submodule ? { why: "submodule", path: submodule } : undefined;
}

/** An unpushed commit of the person's. A cherry-pick or rebase keeps its author, date and subject. */
async function copiedCommit(
  { repository: { git }, commits, published }: Outgoing,
  byJobs: ReadonlySet<string>,
): Promise<string | undefined> {
  const format = ["--no-commit-header", "--format=%H %ct %at %ae %s", "--ignore-missing"];
  const listed = await git.list(
    ["rev-list", ...format, "--exclude=papaya[/-]*", "--branches", "--stdin"],
    [...byJobs, ...published],
  );
  const all = listed.map((line) => {
    const [id = "", time, ...authorship] = line.split(" ");
    return { id, time: Number(time), authorship: authorship.join(" ") };
  });
  // The person may have copied a job's commit in turn, so the earliest counts.
  all.sort((a, b) => a.time - b.time || Number(byJobs.has(a.id)) - Number(byJobs.has(b.id)));
  return Map.groupBy(all, ({ authorship }) => authorship).values()
    .find((same) => !byJobs.has(same[0]!.id) && same.some(({ id }) => commits.includes(id)))?.[0]
    ?.id;
}

async function changedPaths(outgoing: Outgoing): Promise<Set<string>> {
  const { repository: { git }, commit, commits, base, tip } = outgoing;
  const each = await git.list(
    [...NAMES, "-c", "--root", "--no-commit-id", "--stdin"],
    commits,
  );
  // A merge can put an old version of a file back, which no commit shows as its own change.
  const since = async (start: string): Promise<Set<string>> =>
    new Set(await git.list([...NAMES, start, commit]));
  const whole = await since(await git.mergeBase(base, commit));
  return new Set(each).union(tip ? whole.intersection(await since(tip)) : whole);
}

/** Under its own name or another. */
async function includedFile(
  { repository: { git, checkout }, place, objects }: Outgoing,
  changed: ReadonlySet<string>,
): Promise<string | undefined> {
  const { included } = place.read();
  const named = included.find((path) => changed.has(path));
  const files = included.filter((path) => {
    const info = lstat(join(checkout.root, path));
    return info?.isFile && info.size > 0 && !path.includes("\n");
  });
  if (named || files.length === 0) return named;
  const ids = await git.list(["hash-object", "--no-filters", "--stdin-paths"], files);
  const outgoing = new Set(objects);
  return files.find((_, at) => outgoing.has(ids[at]!));
}

/** In a file, a file's name or a message. One that the base already has is no secret from it. */
async function holdsSecret(outgoing: Outgoing, secrets: readonly string[]): Promise<boolean> {
  const { repository, objects, largeFiles, base } = outgoing;
  const { git } = repository;
  const finder = new SecretFinder(secrets);
  await git.stream(["cat-file", "--batch"], objects, finder.read);
  for (const id of largeFiles) {
    const file = await Deno.open(lfsPath(repository.lfsObjects, id));
    for await (const text of file.readable.pipeThrough(new TextDecoderStream())) finder.read(text);
  }
  for (const encodings of finder.found.values()) {
    const search = ["grep", "--quiet", "--fixed-strings", "-f", "-", base];
    if ((await git.attempt(search, encodings)).exitCode !== 0) return true;
  }
  return false;
}

/** A submodule at a commit that a job made, which nobody else could check out. */
async function unpublishedSubmodule(
  { repository, place, commit }: Outgoing,
  changed: ReadonlySet<string>,
): Promise<string | undefined> {
  for (const [path, { git }] of await repository.submodules()) {
    const id = changed.has(path) && await repository.git.resolve(`${commit}:${path}`);
    if (!id || !place.commitsByJobs(path).has(id)) continue;
    if (!await git.run(["for-each-ref", "--contains", id, "refs/remotes"])) return path;
  }
}

/** The Git LFS files on this machine that `objects` point to. */
export async function largeFilesIn(
  repository: Repository,
  objects: readonly string[],
): Promise<string[]> {
  if (!exists(repository.lfsObjects)) return [];
  const { git } = repository;
  // A pointer is under 1,024 bytes.
  const small = (await git.list(["cat-file", "--batch-check"], objects))
    .flatMap((line) => /^(\w+) blob (\d{3}|10[01]\d)$/.exec(line)?.[1] ?? []);
  const text = await git.run(["cat-file", "--batch"], small);
  const ids = text.matchAll(/^oid sha256:([0-9a-f]{64})$/gm).map(([, id]) => id!);
  return [...new Set(ids)].filter((id) => exists(lfsPath(repository.lfsObjects, id)));
}
