/**
 * Waking another process through a file that it watches.
 *
 * @module
 */

import { exists } from "./files.ts";

/** A failure is ignored: the change is saved, and those who wait look again by themselves. */
export function notifyWatchers(path: string): void {
  try {
    Deno.writeTextFileSync(path, "\n", { mode: 0o600 });
  } catch {
    // The disk is full, or the folder has gone.
  }
}

/**
 * Calls `onChange` when the file, which is created if need be, is written to or deleted. `undefined`
 * if it cannot be watched, as when editors have used up the user's allowance of watches.
 */
export function watchFile(path: string, onChange: () => void): Disposable | undefined {
  try {
    // Even an empty write would wake the other watchers.
    if (!exists(path)) notifyWatchers(path);
    const watcher = Deno.watchFs(path);
    (async () => {
      for await (const { kind } of watcher) if (kind !== "access") onChange();
    })().catch(() => {});
    return watcher;
  } catch {
    return undefined;
  }
}
