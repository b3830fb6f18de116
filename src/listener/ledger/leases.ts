/**
 * The leases that this listener may hold, and how each must be given back.
 *
 * A lease is written down before it is asked for and deleted after it is released, so a restart
 * finds every one that a crash left behind.
 *
 * @module
 */

import type { LeaseKey } from "../../papaya/agent_api.ts";
import type { Release } from "../retry_policy.ts";
import type { Database } from "./database.ts";

export interface OwedLease extends LeaseKey {
  readonly eventId: number;
  /** How to give it back, once that has been decided. */
  readonly release: Release | undefined;
  /** The process group that was working under it, if that may still exist. */
  readonly pid: number | null;
}

type Key = Pick<LeaseKey, "sessionId">;

export class Leases {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  note({ sessionId, subject }: LeaseKey, eventId: number): void {
    const sql = "REPLACE INTO leases (session_id, subject, event_id) VALUES (?, ?, ?)";
    this.#db.run(sql, sessionId, subject, eventId);
  }

  noteProcess({ sessionId }: Key, pid: number): void {
    this.#db.run("UPDATE leases SET pid = ? WHERE session_id = ?", pid, sessionId);
  }

  /** Its job has ended. Without a release, the lease is kept. */
  settle({ sessionId }: Key, release: Release | undefined): void {
    const sql = "UPDATE leases SET release = ?, pid = NULL WHERE session_id = ?";
    this.#db.run(sql, JSON.stringify(release), sessionId);
  }

  forget({ sessionId }: Key): void {
    this.#db.run("DELETE FROM leases WHERE session_id = ?", sessionId);
  }

  /** The event's lease, unless its release has been decided. */
  keptFor(eventId: number): OwedLease | undefined {
    return this.all().find((lease) => lease.eventId === eventId && !lease.release);
  }

  all(): OwedLease[] {
    return this.#db.all<Omit<OwedLease, "release"> & { release: string | null }>(
      "SELECT session_id AS sessionId, subject, event_id AS eventId, release, pid FROM leases",
    ).map((row) => ({ ...row, release: row.release ? JSON.parse(row.release) : undefined }));
  }
}
