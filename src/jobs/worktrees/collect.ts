/**
 * Bringing a job's commits into the person's repository, whichever branch the job made them on.
 *
 * @module
 */

import { readText } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { oneLine, slug } from "../../lib/text.ts";
import { pin, setBranch } from "./branches.ts";
import { type Clone, unusable } from "./clone.ts";
import { FETCH_FLAGS, Git, type Refs } from "./git.ts";
import type { Change } from "./job_directory.ts";
import { collectLfsObjects } from "./lfs.ts";
import { TOP, type WorktreePlace, type WorktreeRecord } from "./record.ts";

/** What is fetched is checked, since a job can write objects that git itself never would. */
async function fetchFrom({ source, root }: Clone, commits: readonly string[]): Promise<void> {
  const settings = ["protocol.version=2", "protocol.file.allow=always", "fetch.fsckObjects=true"];
  const flags = [...FETCH_FLAGS, "--no-write-commit-graph"];
  const git = new Git(source.checkout, source.env, { isolated: true, settings });
  const { exitCode, stderr } = await git.attempt(["fetch", ...flags, root, ...commits]);
  if (exitCode !== 0) {
    throw unusable(`The commits in ${root} cannot be collected: ${oneLine(stderr, 300)}`);
  }
}

/** A commit, and the job's name for it. */
type Tip = readonly [commit: string, name: string];

/** The branches, then the tags that it was not given. */
async function namedTips(git: Git, given: Refs): Promise<Tip[]> {
  const tips: Tip[] = [];
  for (const [ref, id] of Object.entries(await git.refs("refs/heads", "refs/tags"))) {
    const isBranch = ref.startsWith("refs/heads/");
    const commit = isBranch ? id : id !== given[ref] && await git.resolve(`${id}^{commit}`);
    if (commit) tips.push([commit, ref.replace(/^refs\/\w+\//, "")]);
  }
  return tips;
}

/** Commits that were made on no branch and then left, which only the log of `HEAD` still names. */
function abandonedTips({ gitDir }: Clone): Tip[] {
  const log = readText(join(gitDir, "logs/HEAD")) ?? "";
  const made = log.matchAll(/^\w+ (\w+) [^\t\n]*\t(?!checkout|reset|.*Fast-forward$)/gm);
  const left = log.matchAll(/^(\w+) (?!\1)[^\t\n]*\tcheckout: moving from \1 to /gm);
  const idsIn = (lines: Iterable<string[]>): Set<string> =>
    new Set(Array.from(lines, ([, id]) => id!));
  return Array.from(
    idsIn(left).intersection(idsIn(made)),
    (id) => [id, `detached-${id.slice(0, 7)}`],
  );
}

/** A run may be stopped while it looks at an older commit or rebases. Its branch then has more. */
async function checkedOutTip(clone: Clone, git: Git, head?: string): Promise<Tip | undefined> {
  if (!head) return undefined;
  if (clone.head) return [head, clone.head.replace("refs/heads/", "")];
  if (clone.isRebasing) return undefined;
  const later = await git.refs(`--contains=${head}`, "refs/heads");
  return Object.values(later).some((id) => id !== head) ? undefined : [head, "detached"];
}

/**
 * For a submodule, `recorded` is the commit that its parent's branch names. Returns the commit on
 * the subject's branch, if it has one.
 */
export async function collectClone(
  place: WorktreePlace,
  clone: Clone,
  recorded?: string,
): Promise<string | undefined> {
  const git = await clone.secure();
  const { path, source: { git: theirs } } = clone;
  const [head, given] = await Promise.all([
    git.resolve("HEAD^{commit}"),
    place.readGiven()[path] ?? theirs.refs(),
  ]);
  const named = await namedTips(git, given);
  const checkedOut = await checkedOutTip(clone, git, head);
  // The first of these that holds a job's work becomes the subject's branch.
  const candidates: Tip[] = [
    ...recorded ? [[recorded, "recorded"] as const] : [],
    ...checkedOut ? [checkedOut] : [],
    ...named.filter(([, name]) => name === place.read().branch),
    ...named,
    ...abandonedTips(clone).reverse(),
  ];

  const range = [
    ...candidates.map(([id]) => id),
    // What a rebase has made so far is the job's too, and is collected once that has ended.
    ...head ? [head] : [],
    ...new Set(Object.values(given).map((id) => `^${id}`)),
  ];
  const found = await git.list(["rev-list", "--ignore-missing", "--stdin"], range);
  const work = place.workIn(path);
  const fresh = [...new Set(found).difference(new Set(work.commits))];
  if (fresh.length > 0) {
    // Recorded before the fetch, after which nothing would tell the job's from the person's.
    work.foreign.push(...new Set(fresh).difference(new Set(await theirs.missing(fresh))));
    work.commits.push(...fresh);
    place.setWork(path, work);
  }

  const own = new Set(work.commits);
  const [first, ...others] = candidates.filter(([id]) => own.has(id));
  if (first) {
    await collectLfsObjects(join(clone.gitDir, "lfs/objects"), clone.source.lfsObjects);
    const tips = [...new Set([first, ...others].map(([id]) => id))];
    await fetchFrom(clone, tips);
    const apart = new Set(await theirs.list(["merge-base", "--independent", ...tips]));
    apart.delete(first[0]);
    const sides = others.filter(([id]) => apart.delete(id));
    for (const [commit, key] of [[first[0], ""] as const, ...sides]) {
      const previous = Object.hasOwn(work.branches, key) ? work.branches[key] : undefined;
      if (previous?.commit === commit) continue;
      const name = [place.label, ...key ? [slug(key, "branch").slice(0, 48)] : []].join("-");
      const branch = await setBranch(theirs, { name, commit }, previous);
      work.branches = { ...work.branches, [key]: branch };
      place.setWork(path, work);
    }
  }
  if (head && head !== given.head) {
    if (!own.has(head) || !checkedOut) await fetchFrom(clone, [head]);
    await pin(theirs, place.name, { head });
  }
  return work.branches[""]?.commit;
}

/** The subject's work as it stands in the repository of `git`, if there is any. */
export async function changeOf(record: WorktreeRecord, git: Git): Promise<Change | undefined> {
  const work = record.work[TOP];
  const branch = work?.branches[""];
  if (!branch || !record.base || branch.commit === record.base) return undefined;
  const own = new Set(work.commits);
  const range = ["--boundary", "--topo-order", branch.commit, `^${record.base}`];
  const history = await git.list(["rev-list", ...range]);
  const commits = history.filter((id) => own.has(id)).length;
  // After a rebase or a merge, what others did in between is no part of the change.
  const base = history.find((id) => !own.has(id))?.replace("-", "") ?? record.base;
  const counts = (await git.list(["diff-tree", "-r", "-M", "--numstat", base, branch.commit]))
    .map((line) => line.split("\t").map(Number));
  const sum = (column: number): number =>
    counts.reduce((total, row) => total + (row[column] || 0), 0);
  return {
    repository: git.checkout.root,
    branch: branch.name,
    commit: branch.commit,
    base,
    commits,
    files: counts.length,
    insertions: sum(0),
    deletions: sum(1),
  };
}
