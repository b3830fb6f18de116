/**
 * What a subject's jobs have changed, committed or not. It can be asked while one runs, since it
 * reads nothing of the worktree's git data: the files are compared through an index of our own.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { remove } from "../../lib/files.ts";
import { checkoutAt } from "../../lib/git.ts";
import { basename, dirname, join, realPath } from "../../lib/paths.ts";
import { isLinkFree } from "../../lib/tree.ts";
import { Clone } from "./clone.ts";
import { changeOf } from "./collect.ts";
import { Git } from "./git.ts";
import { WorktreePlace } from "./record.ts";
import { Repository } from "./repository.ts";

const INERT = ["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty"];

/** The place of the worktree that `directory`, where a job ran, lies in. It may be pruned by now. */
function placeAt(directory: string): WorktreePlace | undefined {
  const parent = dirname(directory);
  if (parent === directory) return undefined;
  // The outermost, since a job can write a record of its own inside its worktree.
  const place = placeAt(parent) ?? new WorktreePlace(parent, basename(directory));
  return place.read().repository ? place : undefined;
}

/**
 * The output of `git diff`, with `flags` such as `--stat`. It is a job's text, so make it printable.
 * `undefined` if the job ran in no worktree, or nothing is left of that.
 */
export async function diffOf(
  directory: string,
  env: Env,
  flags: readonly string[] = [],
): Promise<Uint8Array | undefined> {
  const place = placeAt(directory);
  const record = place?.read();
  const checkout = record?.repository && checkoutAt(record.repository);
  if (!place || !record?.base || !checkout) return undefined;
  const source = await Repository.open(checkout, env);
  const change = await changeOf(record, source.git);
  const base = change?.base ?? record.base;
  const scratch = realPath(Deno.makeTempDirSync({ dir: dirname(place.path), prefix: ".diff-" }));
  // Through a file, since a patch need not be UTF-8.
  const diff = async (git: Git, ...commits: string[]): Promise<Uint8Array> => {
    await git.run(["diff", ...INERT, ...flags, `--output=${scratch}/patch`, ...commits, "--"]);
    return Deno.readFileSync(`${scratch}/patch`);
  };
  try {
    if (!place.isReady || !isLinkFree(place.path)) {
      return change && await diff(new Git(checkout, env, { isolated: true }), base, change.commit);
    }
    const clone = new Clone(source, scratch, () => place.copied.map((path) => join(scratch, path)));
    clone.initialize(base);
    await clone.secure();
    const { gitDir } = clone;
    const git = new Git({ root: place.path, gitDir, commonDir: gitDir }, env, { isolated: true });
    await git.run(["read-tree", base]);
    const added = (await git.list(["ls-files", "-z", "--others", "--exclude-standard"]))
      .filter((path) => !path.endsWith("/"));
    // A running job may delete a file between the two commands.
    const update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    await git.run(update, added.join("\0"));
    return await diff(git, base);
  } finally {
    remove(scratch);
  }
}
