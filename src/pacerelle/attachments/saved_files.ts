/**
 * Decrypted attachments on disk, which last only while their request is pending. No part of a path
 * is the sender's.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import { filesIn, ifExists, remove, writeAtomic } from "../../lib/files.ts";
import { basename, join } from "../../lib/paths.ts";
import { safeExtension } from "./media_types.ts";

/** Past this the oldest go, and can be fetched again. */
const MOST_BYTES = 500 * 2 ** 20;

export class SavedFiles {
  readonly #folder: string;
  readonly #inbox: Pick<Inbox<unknown>, "pending">;
  /** Spares `mark_processed` a look at the disk. */
  #mayHaveFiles = true;

  constructor(folder: string, inbox: Pick<Inbox<unknown>, "pending">) {
    this.#folder = folder;
    this.#inbox = inbox;
  }

  /** Saves attachment number `index` of the message at `sequence`, and returns its path. */
  save(file: { sequence: number; index: number; name: string }, bytes: Uint8Array): string {
    const path = join(this.#folder, `${file.sequence}-${file.index}${safeExtension(file.name)}`);
    this.#makeRoom(bytes.length);
    this.#mayHaveFiles = true;
    writeAtomic(path, bytes, { durable: false });
    return path;
  }

  removeProcessed(): void {
    if (!this.#mayHaveFiles) return;
    const paths = filesIn(this.#folder);
    for (const path of paths) if (!this.#isPending(parseInt(basename(path)))) remove(path);
    this.#mayHaveFiles = paths.length > 0;
  }

  #isPending(sequence: number): boolean {
    return sequence > 0 &&
      this.#inbox.pending({ after: sequence - 1, limit: 1 })[0]?.sequence === sequence;
  }

  #makeRoom(bytes: number): void {
    const newestFirst = filesIn(this.#folder)
      .flatMap((path) => ifExists(() => ({ path, info: Deno.statSync(path) })) ?? [])
      .sort((a, b) => Number(b.info.mtime) - Number(a.info.mtime));
    for (const { path, info } of newestFirst) if ((bytes += info.size) > MOST_BYTES) remove(path);
  }
}
