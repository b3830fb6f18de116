/**
 * Small files, read and written whole. Synchronous, because that is the fastest way to start.
 *
 * @module
 */

import { basename, dirname, join, SYSTEM } from "./paths.ts";
import { randomHex } from "./text.ts";

/** What `action` returns, or `undefined` if its file does not exist. */
export function ifExists<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

export function exists(path: string): boolean {
  return ifExists(() => Deno.statSync(path)) !== undefined;
}

/** When a file was last written, or 0 if there is none. */
export function changedAt(path: string): number {
  return ifExists(() => Deno.statSync(path))?.mtime?.getTime() ?? 0;
}

/** A file's text less any byte-order mark, or `undefined` if there is no such file. */
export function readText(path: string): string | undefined {
  return ifExists(() => new TextDecoder().decode(Deno.readFileSync(path)));
}

/** The paths of what lies in `folder`, which need not exist. */
export function filesIn(folder: string): string[] {
  return ifExists(() => Array.from(Deno.readDirSync(folder), ({ name }) => join(folder, name))) ??
    [];
}

export function remove(path: string): void {
  ifExists(() => Deno.removeSync(path, { recursive: true }));
}

const RENAME = { tries: 200, pauseMs: 10 };

/** Windows refuses this while a reader or a virus scanner has either file open, so it waits. */
export function renameFile(from: string, to: string): void {
  for (let tries = 1;; tries++) {
    try {
      return Deno.renameSync(from, to);
    } catch (error) {
      const inUse = SYSTEM === "windows" &&
        /^(EPERM|EACCES|EBUSY)$/.test((error as { code: string }).code);
      if (!inUse || tries === RENAME.tries) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RENAME.pauseMs);
    }
  }
}

export function makePrivateDirectory(path: string): void {
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** A write may stop short, so this repeats it until everything is out. */
export function writeAll(
  target: { writeSync(bytes: Uint8Array): number },
  content: string | Uint8Array,
): void {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  for (let sent = 0; sent < bytes.length;) sent += target.writeSync(bytes.subarray(sent));
}

export interface WriteOptions {
  /** @default 0o600 */
  mode?: number;
  /** Whether to wait for the disk. Turn it off only for what can be rebuilt. @default true */
  durable?: boolean;
}

/** Replaces a file so that a reader, or a crash, sees the old content or the new, never a mix. */
export function writeAtomic(
  path: string,
  content: string | Uint8Array,
  { mode = 0o600, durable = true }: WriteOptions = {},
): void {
  // A dotfile manager may have made this a link, which a rename would replace.
  const target = ifExists(() => Deno.realPathSync(path)) ?? path;
  makePrivateDirectory(dirname(target));
  const temporary = join(dirname(target), `.${basename(target)}.${randomHex(8)}`);
  try {
    {
      using file = Deno.openSync(temporary, { write: true, createNew: true, mode });
      writeAll(file, content);
      if (durable) file.syncSync();
    }
    renameFile(temporary, target);
  } catch (error) {
    remove(temporary);
    throw error;
  }
}
