/**
 * Where one subject's worktree is, and the small record that we keep beside it.
 *
 * @module
 */

import { basename, dirname, join } from "pathe";
import * as z from "zod/mini";
import { exists, ifExists, readText, remove, writeAtomic } from "../../lib/files.ts";
import { tryParse } from "../../lib/json.ts";
import { lock, type LockOptions } from "../../lib/lock.ts";

const recordSchema = z.object({
  /** The checkout's commit that the worktree was made from or last moved up to. */
  base: z.optional(z.string()),
  /** It is still being made, so no job has run in it and it holds no work. */
  unfinished: z.optional(z.boolean()),
  usedAt: z._default(z.number(), 0),
  /** When pruning last found work in it. */
  sparedAt: z.optional(z.number()),
});

export type WorktreeRecord = z.infer<typeof recordSchema>;

const RECORDS = ".records";

export class WorktreePlace {
  readonly path: string;
  readonly branch: string;
  readonly #record: string;
  readonly #lock: string;

  /** `folder` holds all the worktrees of one checkout. */
  constructor(folder: string, name: string) {
    this.path = join(folder, name);
    this.branch = `papaya/${name}`;
    this.#record = join(folder, RECORDS, `${name}.json`);
    this.#lock = join(folder, RECORDS, `${name}.lock`);
  }

  static allIn(folder: string): WorktreePlace[] {
    return (ifExists(() => Array.from(Deno.readDirSync(join(folder, RECORDS)))) ?? [])
      .filter(({ name }) => name.endsWith(".lock"))
      .map(({ name }) => new WorktreePlace(folder, basename(name, ".lock")));
  }

  /** A damaged record reads as that of a finished worktree, whose content is then left alone. */
  read(): WorktreeRecord {
    return recordSchema.safeParse(tryParse(readText(this.#record) ?? "")).data ?? { usedAt: 0 };
  }

  write(record: WorktreeRecord): void {
    // A stale `unfinished` after a power cut would mark real work as disposable.
    const durable = this.read().unfinished === true;
    writeAtomic(this.#record, JSON.stringify(record), { durable });
  }

  /** Keeps jobs and pruning, in any process, out of the worktree. */
  async hold(options: LockOptions): Promise<Disposable> {
    const held = await lock(this.#lock, options);
    if (exists(this.#lock)) return held;
    // `forget` deleted the file between our opening and locking it.
    held[Symbol.dispose]();
    return await this.hold(options);
  }

  /** Git's list of worktrees is not safe to read while another process changes it. */
  async alone<T>(action: () => Promise<T>): Promise<T> {
    using _turn = await lock(join(dirname(this.path), ".lock"), { timeoutMs: Infinity });
    return await action();
  }

  /** Only while it is held. */
  forget(): void {
    remove(this.#record);
    remove(this.#lock);
  }
}
