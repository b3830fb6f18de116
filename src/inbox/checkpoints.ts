/**
 * What a session saves so that another can go on with its work.
 *
 * Completing a checkpoint does not process an item, nor the reverse. But an item with the same id
 * as a checkpoint is retained for as long as the checkpoint is.
 *
 * @module
 */

import { UserError } from "../lib/errors.ts";
import type { SealedRow, Store } from "./store.ts";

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

  /** Throws `inbox_full` rather than forget active work. */
  save(given: NewCheckpoint): Checkpoint {
    const store = this.#store;
    const checkpoint = { ...given, updatedAt: this.#now() };
    const key = store.seal.blind(given.id);
    store.transaction(() => {
      store.run(
        "REPLACE INTO checkpoints (key, active, updated_at, sealed) VALUES (?, ?, ?, ?)",
        key,
        Number(given.status === "active"),
        checkpoint.updatedAt,
        store.close("checkpoints", key, checkpoint),
      );
      if (store.number("SELECT count(*) FROM checkpoints WHERE active") > MOST_ACTIVE) {
        throw new UserError(`There are already ${MOST_ACTIVE} active checkpoints.`, {
          hint: "Mark those whose work has ended as completed.",
          code: "inbox_full",
        });
      }
      store.run(
        `DELETE FROM checkpoints WHERE position IN (
           SELECT position FROM checkpoints WHERE NOT active
           ORDER BY position DESC LIMIT -1 OFFSET ${COMPLETED_KEPT})`,
      );
    });
    return checkpoint;
  }

  /** Newest first. */
  list({ topic, scope, includeCompleted = false }: CheckpointFilter = {}): Checkpoint[] {
    return this.#store
      .all<SealedRow>(
        "SELECT key, sealed FROM checkpoints WHERE active OR ? ORDER BY position DESC",
        Number(includeCompleted),
      )
      .map((row) => this.#store.open<Checkpoint>("checkpoints", row))
      .filter((each) =>
        (topic ?? each.topic) === each.topic && (scope ?? each.scope) === each.scope
      );
  }
}
