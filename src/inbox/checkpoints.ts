/**
 * What a session saves so that another can go on with its work.
 *
 * Completing a checkpoint does not process an item, nor the reverse. But an item with the same id
 * as a checkpoint is retained for as long as the checkpoint is.
 *
 * @module
 */

import { UserError } from "../lib/errors.ts";
import type { Store } from "./store.ts";

export interface NewCheckpoint {
  /** Saving under the same id replaces the earlier one. */
  id: string;
  topic?: string;
  scope?: string;
  summary: string;
  nextAction: string;
  /** What the session that saved it calls itself. */
  label?: string;
  status: "active" | "completed";
}

export interface Checkpoint extends NewCheckpoint {
  updatedAt: number;
}

export interface CheckpointFilter {
  topic?: string;
  scope?: string;
  /** @default false */
  includeCompleted?: boolean;
}

const MOST_ACTIVE = 1000;
const COMPLETED_KEPT = 50;

export class Checkpoints {
  readonly #store: Store;
  readonly #now: () => number;

  constructor(store: Store, now: () => number) {
    this.#store = store;
    this.#now = now;
  }

  /**
   * Throws `inbox_full` rather than forget active work, and counts each scope by itself. When there
   * are many, those of a scope that `isGone` are forgotten.
   */
  save(given: NewCheckpoint, isGone: (scope: string) => boolean = () => false): Checkpoint {
    const store = this.#store;
    const checkpoint = { ...given, updatedAt: this.#now() };
    const key = store.seal.blind(given.id);
    store.transaction(() => {
      store.run(
        "REPLACE INTO checkpoints (key, active, updated_at, sealed) VALUES (?, ?, ?, ?)",
        key,
        Number(given.status === "active"),
        checkpoint.updatedAt,
        store.encrypt("checkpoints", key, checkpoint),
      );
      if (store.number("SELECT count(*) FROM checkpoints WHERE active") > MOST_ACTIVE) {
        this.#makeRoom(given.scope, isGone);
      }
      store.run(
        `DELETE FROM checkpoints WHERE position IN (
           SELECT position FROM checkpoints WHERE NOT active
           ORDER BY position DESC LIMIT -1 OFFSET ${COMPLETED_KEPT})`,
      );
    });
    return checkpoint;
  }

  #makeRoom(ours: string | undefined, isGone: (scope: string) => boolean): void {
    for (const [scope, saved] of Map.groupBy(this.list(), (each) => each.scope)) {
      if (scope === ours && saved.length > MOST_ACTIVE) {
        throw new UserError(`There are already ${MOST_ACTIVE} active checkpoints.`, {
          hint: "Mark those whose work has ended as completed.",
          code: "inbox_full",
        });
      }
      for (const { id } of scope && scope !== ours && isGone(scope) ? saved : []) {
        this.#store.run("DELETE FROM checkpoints WHERE key = ?", this.#store.seal.blind(id));
      }
    }
  }

  /** Newest first. */
  list({ topic, scope, includeCompleted = false }: CheckpointFilter = {}): Checkpoint[] {
    return this.#store
      .select<Checkpoint>("checkpoints", "active OR ? ORDER BY position DESC", +includeCompleted)
      .map((row) => row.value)
      .filter((each) =>
        (topic ?? each.topic) === each.topic && (scope ?? each.scope) === each.scope
      );
  }
}
