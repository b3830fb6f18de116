/**
 * What a person at the terminal asks of the listener, and its answers.
 *
 * They pass through the ledger, which only the user can open and which no job's sandbox shows. So a
 * request also waits for a listener that is not running, and one that a listener dies with is
 * carried out by the next.
 *
 * @module
 */

import type { Database } from "./database.ts";

export type ControlRequest =
  | { do: "cancel" | "retry"; jobId: string }
  | { do: "tell"; jobId: string; text: string }
  /** The subject is the person's for as long as they hold `lockPath`. */
  | { do: "open"; jobId: string; subject: string; lockPath: string };

export type ControlAnswer =
  | "done"
  /** The job is not in a state for this. */
  | "too_late"
  /** It runs a command, which takes no messages. */
  | "unsupported"
  /** For `open`: the subject is free to work on here, but Papaya gave no lease. */
  | "no_lease";

export class Requests {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  add(request: ControlRequest): number {
    const sql = "INSERT INTO requests (json) VALUES (?) RETURNING id";
    return this.#db.number(sql, JSON.stringify(request));
  }

  /** Those that are still open, oldest first. */
  after(id: number): { id: number; request: ControlRequest }[] {
    const sql = "SELECT id, json FROM requests WHERE id > ? AND json IS NOT NULL ORDER BY id";
    return this.#db.all<{ id: number; json: string }>(sql, id)
      .map(({ id, json }) => ({ id, request: JSON.parse(json) }));
  }

  answer(id: number, answer: ControlAnswer): void {
    this.#db.run("UPDATE requests SET answer = ? WHERE id = ?", answer, id);
  }

  close(id: number): void {
    this.#db.run("UPDATE requests SET json = NULL WHERE id = ?", id);
    // Whoever asked for an old answer has long gone.
    this.#db.run("DELETE FROM requests WHERE id < ? - 100 AND json IS NULL", id);
  }

  answerTo(id: number): ControlAnswer | undefined {
    const sql = "SELECT answer FROM requests WHERE id = ?";
    return this.#db.get<{ answer: ControlAnswer | null }>(sql, id)?.answer ?? undefined;
  }
}
