/**
 * The leases that this listener may hold, and how each must be given back.
 *
 * A lease is written down before it is asked for and struck out after it is released, so a restart
 * finds every one that a crash left behind.
 *
 * @module
 */

import type { LeaseKey } from "../../papaya/agent_api.ts";
import type { Database } from "./database.ts";

export interface OwedLease extends LeaseKey {
  readonly eventId: number;
  /** The reason to decline it with, or null for a plain release, which tells peers it is done. */
  readonly decline: string | null;
  /** The process group that was working under it, if that may still exist. */
  readonly pid: number | null;
}

export const INTERRUPTED = "The run was interrupted on this machine";

export class Leases {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  note({ sessionId, subject }: LeaseKey, eventId: number): void {
    const sql = "INSERT INTO leases VALUES (?, ?, ?, ?, NULL)";
    this.#db.run(sql, sessionId, subject, eventId, INTERRUPTED);
  }

  noteProcess({ sessionId }: LeaseKey, pid: number): void {
    this.#db.run("UPDATE leases SET pid = ? WHERE session_id = ?", pid, sessionId);
  }

  settle({ sessionId }: LeaseKey, decline: string | null): void {
    const sql = "UPDATE leases SET decline = ?, pid = NULL WHERE session_id = ?";
    this.#db.run(sql, decline, sessionId);
  }

  forget({ sessionId }: LeaseKey): void {
    this.#db.run("DELETE FROM leases WHERE session_id = ?", sessionId);
  }

  all(): OwedLease[] {
    return this.#db.all(
      "SELECT session_id AS sessionId, subject, event_id AS eventId, decline, pid FROM leases",
    );
  }
}
