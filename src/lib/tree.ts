/**
 * Folders with many files in them.
 *
 * @module
 */

import type { Env } from "./env.ts";
import { UserError } from "./errors.ts";
import { filesIn, ifExists, remove } from "./files.ts";
import { dirname, existingPath, join } from "./paths.ts";
import { findProgram } from "./platform.ts";
import { capture } from "./process.ts";
import { oneLine } from "./text.ts";

export interface TreeEntry {
  readonly path: string;
  readonly info: Deno.FileInfo;
}

export function lstat(path: string): Deno.FileInfo | undefined {
  try {
    return ifExists(() => Deno.lstatSync(path));
  } catch (error) {
    if (error instanceof Deno.errors.NotADirectory) return undefined;
    throw error;
  }
}

/** Everything at and below `path` that is not a folder. It follows no link. */
export async function* walk(path: string): AsyncGenerator<TreeEntry> {
  const info = lstat(path);
  if (!info) return;
  if (!info.isDirectory) return yield { path, info };
  for await (const { name } of Deno.readDir(path)) yield* walk(`${path}/${name}`);
}

/** Whether `path` is reached through no link, as far as it exists. */
export function isLinkFree(path: string): boolean {
  const info = lstat(path);
  return info ? !info.isSymlink && existingPath(path) === path : isLinkFree(dirname(path));
}

/** Removes read-only folders too, such as those of Go's modules. It follows no link. */
export function forceRemove(path: string): void {
  try {
    remove(path);
  } catch (error) {
    if (!lstat(path)?.isDirectory) throw error;
    Deno.chmodSync(path, 0o700);
    filesIn(path).forEach(forceRemove);
    remove(path);
  }
}

/** As `forceRemove`, for what is large enough to hold other work up. */
export async function removeTree(path: string): Promise<void> {
  if (lstat(path)) await Deno.remove(path, { recursive: true }).catch(() => forceRemove(path));
}

/** The flags with which `cp` shares blocks where the file system can. BusyBox has none. */
const REFLINK: Partial<Record<string, string>> = { linux: "--reflink=auto", darwin: "-c" };

/** Copies `from` to `to`, which must not exist, keeping links, modes and times. */
export async function copyTree(
  from: string,
  to: string,
  { env, signal }: { env: Env; signal?: AbortSignal },
): Promise<void> {
  const cwd = dirname(to);
  Deno.mkdirSync(cwd, { recursive: true });
  const reflink = REFLINK[Deno.build.os];
  const program = reflink && findProgram(join("/bin", "cp"), env, "/");
  if (!program) {
    const { cp } = await import("node:fs/promises");
    return cp(from, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
  }
  let problem = "";
  for (const flags of [[reflink], []]) {
    const argv = [program, "-RPp", ...flags, from, to];
    const { exitCode, stderr } = await capture({ argv, cwd, env, signal, timeoutMs: 3_600_000 });
    if (exitCode === 0) return;
    problem = stderr;
    await removeTree(to);
    signal?.throwIfAborted();
  }
  throw new UserError(`${from} could not be copied: ${oneLine(problem, 300)}`, {
    hint: "Check its permissions and the free space.",
  });
}
