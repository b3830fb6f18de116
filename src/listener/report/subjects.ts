/**
 * What the reporter remembers of each subject, from one event to the next. It is bounded.
 *
 * @module
 */

import { isRecord, tryParse } from "../../lib/json.ts";
import type { Database } from "../ledger/database.ts";

/** Stored as JSON, so a change to this shape needs a migration. */
export interface Memory {
  /** The task whose milestones reach the place where the work was asked for. */
  taskId?: string;
  /** Our posts since a person last spoke, and the latest event that we posted about. */
  posts?: { count: number; eventId: number };
  /** The status in which we left the work unfinished. */
  left?: "blocked" | "todo";
  /** What a work item waits for a person to answer or do. */
  question?: { name: string; text: string };
  /** The branch that has its commits, and whether we have named it. */
  branch?: { name: string; told: boolean };
}

const SUBJECTS_KEPT = 2000;

export class Subjects {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  recall(subject: string): Memory {
    const sql = "SELECT memory FROM reported WHERE subject = ?";
    const stored = tryParse(this.#db.get<{ memory: string }>(sql, subject)?.memory ?? "{}");
    return isRecord(stored) ? stored : {};
  }

  remember(subject: string, memory: Memory, now: number): void {
    const sql = "REPLACE INTO reported (subject, memory, asked_at) VALUES (?, ?, ?)";
    this.#db.run(sql, subject, JSON.stringify(memory), memory.question && now);
    this.#db.run(
      "DELETE FROM reported WHERE id <= (SELECT max(id) FROM reported) - ?",
      SUBJECTS_KEPT,
    );
  }

  /** The questions asked after `since` that have no answer yet, newest first. */
  questions(since: number, limit: number): { name: string; text: string; askedAt: number }[] {
    const sql = `SELECT subject, asked_at AS askedAt FROM reported WHERE asked_at > ?
      ORDER BY id DESC LIMIT ?`;
    return this.#db.all<{ subject: string; askedAt: number }>(sql, since, limit)
      .flatMap(({ subject, askedAt }) => {
        const { question } = this.recall(subject);
        return question ? { ...question, askedAt } : [];
      });
  }
}
