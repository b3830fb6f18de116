/**
 * Keeps two jobs from working in one of the person's folders at once, whichever listener runs them.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { sleep, systemClock } from "../../lib/clock.ts";
import { findCheckout } from "../../lib/git.ts";
import { tryLock, tryLockFolder } from "../../lib/lock.ts";
import { isWindows } from "../../lib/platform.ts";
import type { DirectoryRequest } from "./job_directory.ts";
import { folderName } from "./location.ts";

const RETRY_MS = 50;

export class FolderLocks {
  readonly #home: string;
  readonly #held = new Map<string, { lock: Disposable; jobs: number }>();

  /** `home` is the client's. */
  constructor(home: string) {
    this.#home = home;
  }

  /** With `shared`, it is also had while other jobs of this listener hold it. */
  async tryHold(directory: string, shared: boolean): Promise<Disposable | undefined> {
    // The folders of one checkout share its index and branch.
    const folder = findCheckout(directory)?.root ?? directory;
    const name = await folderName(folder);
    if (!this.#held.has(name)) {
      const lock = isWindows
        ? tryLock(inHome(this.#home, "folder-locks", name))
        : tryLockFolder(folder);
      if (!lock) return undefined;
      this.#held.set(name, { lock, jobs: 0 });
    } else if (!shared) return undefined;
    const held = this.#held.get(name)!;
    held.jobs++;
    return {
      [Symbol.dispose]: () => {
        if (--held.jobs > 0) return;
        this.#held.delete(name);
        held.lock[Symbol.dispose]();
      },
    };
  }

  async hold({ directory, signal, note }: DirectoryRequest, shared: boolean): Promise<Disposable> {
    for (let tries = 0;; tries++) {
      signal?.throwIfAborted();
      const held = await this.tryHold(directory, shared);
      if (held) return held;
      if (tries === 0) note(`Waiting for another job to leave ${directory}.`);
      await sleep(systemClock, RETRY_MS, signal);
    }
  }
}
