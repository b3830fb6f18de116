/**
 * The notes that the sessions of one repository leave each other.
 *
 * @module
 */

import type { Checkpoint, NewCheckpoint } from "../../inbox/checkpoints.ts";
import type { Records } from "../../inbox/records.ts";
import { exists } from "../../lib/files.ts";
import type { Session } from "../registry.ts";
import type { EventInbox } from "./items.ts";

const MOST_TOLD = 3;

export class SessionCheckpoints {
  readonly #inbox: EventInbox;
  readonly #session: Session;
  /** Who saved each, until a later session has been told of it. */
  readonly #authors: Records<string>;
  #inherited: Checkpoint[] = [];

  constructor(inbox: EventInbox, session: Session) {
    this.#inbox = inbox;
    this.#session = session;
    this.#authors = inbox.records("untold checkpoints");
  }

  save(given: Omit<NewCheckpoint, "scope">): void {
    const scope = this.#session.entry.repository;
    // Models in two repositories may well choose the same id.
    const id = `${scope}\0${given.id}`;
    this.#session.mark("used");
    this.#inbox.transaction(() => {
      this.#authors.set(id, this.#session.id);
      this.#authors.keepNewest(1000);
      this.#inbox.checkpoints.save({ ...given, id, scope }, (folder) => !exists(folder));
    });
  }

  list(filter: { topic?: string; includeCompleted?: boolean } = {}): Checkpoint[] {
    return this.#inbox.checkpoints.list({ ...filter, scope: this.#session.entry.repository });
  }

  inheritFrom(ended: readonly Session[]): void {
    const ids = new Set<unknown>(ended.map(({ id }) => id));
    this.#inherited = this.list().filter(({ id }) => ids.has(this.#authors.get(id))).slice(
      0,
      MOST_TOLD,
    );
  }

  /** The inherited ones that no process has told yet, and that the session has not replaced. */
  untold(): Checkpoint[] {
    const own = this.#session.id;
    return this.#inherited.filter(({ id }) => (this.#authors.get(id) ?? own) !== own);
  }

  markTold(told: readonly Checkpoint[]): void {
    for (const { id } of told) this.#authors.delete(id);
  }
}
