/**
 * The folder that a job's shell has as `HOME`, where tools put whatever they like.
 *
 * Each directory that jobs work in has its own. A follow-up so finds its caches as it left them,
 * while no job can reach another subject's, or the person's.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { changedAt, makePrivateDirectory } from "../../lib/files.ts";
import { tryLock } from "../../lib/lock.ts";
import { join, realPath } from "../../lib/paths.ts";
import { userFolders } from "../../lib/platform.ts";
import { forceRemove } from "../../lib/tree.ts";
import { entriesOf, makeFolder } from "./folders.ts";
import { sha256Hex } from "../../lib/text.ts";

const KEPT = 10;
const KEPT_MS = 7 * 24 * 3600_000;

export function jobHomes(env: Env): string {
  return join(userFolders(env).cache, "papaya-agent-jobs");
}

/** It is held until disposed of. Two jobs at once in one directory get one each. */
export async function takeJobHome(
  env: Env,
  directory: string,
): Promise<Disposable & { path: string }> {
  makePrivateDirectory(jobHomes(env));
  const root = realPath(jobHomes(env));
  for (let twin = 0;; twin++) {
    const name = (await sha256Hex(`${twin}:${directory}`)).slice(0, 12);
    const held = tryLock(join(root, `${name}.lock`));
    if (!held) continue;
    const path = makeFolder(root, name);
    Deno.utimeSync(path, new Date(), new Date());
    return {
      path,
      [Symbol.dispose]() {
        held[Symbol.dispose]();
        prune(root);
      },
    };
  }
}

function prune(root: string): void {
  const homes = entriesOf(root).filter(({ name, isDirectory }) => isDirectory && name[0] !== ".")
    .map(({ name }) => join(root, name))
    .map((path) => ({ path, usedAt: changedAt(path) }))
    .sort((a, b) => b.usedAt - a.usedAt);
  for (const [rank, { path, usedAt }] of homes.entries()) {
    if (rank < KEPT && Date.now() - usedAt < KEPT_MS) continue;
    try {
      using idle = tryLock(`${path}.lock`);
      if (idle) forceRemove(path);
    } catch {
      // What cannot be removed costs only space, and must not fail the job that has just ended.
    }
  }
}
