/**
 * Locks between processes: `flock` on a file of its own, which a crash frees.
 *
 * Lock files are never deleted, or two processes could each lock a different one.
 *
 * @module
 */

import { type Clock, sleep, systemClock } from "./clock.ts";
import { UserError } from "./errors.ts";
import { ifExists, makePrivateDirectory } from "./files.ts";
import { dirname } from "./paths.ts";

const RETRY_MS = 5;

/** The lock, until it is disposed of, or `undefined` if someone else holds it. */
export function tryLock(path: string): Disposable | undefined {
  return takeOrClose(openLockFile(path));
}

/**
 * The lock, as soon as its holder lets go or dies, with no polling meanwhile. The wait cannot be
 * given up, so after an abort the lock is freed as soon as it comes.
 */
export async function lockWhenFree(
  path: string,
  signal: AbortSignal,
): Promise<Disposable | undefined> {
  const file = openLockFile(path);
  const locked = await file.lock(true).then(() => !signal.aborted, (error) => {
    file.close();
    throw error;
  });
  return locked ? file : void file.close();
}

function openLockFile(path: string): Deno.FsFile {
  makePrivateDirectory(dirname(path));
  return Deno.openSync(path, { write: true, create: true, mode: 0o600 });
}

/** Locks a folder itself, which leaves nothing in it. Windows cannot. */
export function tryLockFolder(path: string): Disposable | undefined {
  return takeOrClose(Deno.openSync(path));
}

function takeOrClose(file: Deno.FsFile): Disposable | undefined {
  if (file.tryLockSync(true)) return file;
  file.close();
  return undefined;
}

/** Whether someone holds the lock. Two who ask at once do not take each other for its holder. */
export function isLocked(path: string): boolean {
  using file = ifExists(() => Deno.openSync(path, { read: true }));
  return file !== undefined && !file.tryLockSync(false);
}

export interface LockOptions {
  /** @default 60000 */
  timeoutMs?: number;
  signal?: AbortSignal;
  clock?: Clock;
}

/** Waits for the lock. It polls, because a blocking wait could not be given up. */
export async function lock(path: string, options: LockOptions = {}): Promise<Disposable> {
  const { clock = systemClock } = options;
  const deadline = clock.now() + (options.timeoutMs ?? 60_000);
  while (true) {
    options.signal?.throwIfAborted();
    const held = tryLock(path);
    if (held) return held;
    if (clock.now() > deadline) {
      throw new UserError(`Another process is holding ${path}.`, {
        hint: "Let it finish or stop it, then try again.",
        code: "locked",
      });
    }
    await sleep(clock, RETRY_MS, options.signal);
  }
}
