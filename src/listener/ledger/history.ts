/**
 * Recent runs, and each subject's conversation. Both are bounded, and hold no tokens.
 *
 * @module
 */

import { jobIdOf, type JobResult, type Spent, type Work } from "../../jobs/job.ts";
import { JOBS_KEPT } from "../../jobs/logs/log.ts";
import type { ExplainedDenial } from "../../jobs/sandbox/denials.ts";
import type { Change } from "../../jobs/worktrees/job_directory.ts";
import { redact } from "../../lib/redact.ts";
import { oneLine } from "../../lib/text.ts";
import { type PapayaEvent, textAt, triggerTextOf } from "../../papaya/events.ts";
import type { Outcome } from "../retry_policy.ts";
import type { Database } from "./database.ts";

export interface Run extends Work {
  /** A bundled runner's name, or `command`. */
  readonly worker: string;
  readonly startedAt: number;
  readonly endedAt: number | null;
  /** Null while it runs. */
  readonly outcome: Outcome | null;
  readonly detail: string | null;
  readonly exitCode: number | null;
  readonly costUsd: number | null;
  readonly directory: string | null;
  readonly conversation: string | null;
  readonly change: Change | null;
  readonly denials: readonly ExplainedDenial[];
}

const CONVERSATIONS_KEPT = 2000;

/** A few words that tell a person which event this is. */
export function titleOf(event: PapayaEvent): string | undefined {
  const title = textAt(event.payload, "work_item", "title") ?? textAt(event.payload, "title") ??
    triggerTextOf(event);
  return title && titleFrom(title);
}

export function workOf(event: PapayaEvent): Work {
  const { id, kind, payload, subject = jobIdOf(id) } = event;
  const key = textAt(payload, "work_item", "short_id") ??
    textAt(payload, "work_item", "display_id") ??
    textAt(payload, "short_id");
  return {
    jobId: jobIdOf(id),
    subject,
    kind,
    key: key ? oneLine(key, 40) : null,
    title: titleOf(event) ?? null,
  };
}

export function titleFrom(text: string): string {
  return oneLine(redact(text.slice(0, 1000)), 60);
}

export class History {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Returns the run's number. */
  start({ jobId, subject, kind, key, title }: Work, worker: string, now: number): number {
    return this.#db.number(
      `INSERT INTO runs (job_id, subject, kind, key, title, worker, started_at)
       VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id`,
      ...[jobId, subject, kind, key, title, worker, now],
    );
  }

  end(
    run: number,
    outcome: Outcome,
    detail: string,
    result: JobResult,
    tookMs: number,
  ): void {
    this.#db.run(
      `UPDATE runs SET ended_at = started_at + ?, outcome = ?, detail = ?, exit_code = ?,
       cost_usd = ?, directory = ?, conversation = coalesce(?, conversation), denials = ?,
       change = ? WHERE id = ?`,
      ...[tookMs, outcome, oneLine(redact(detail), 500), result.exitCode, result.costUsd],
      ...[result.directory, result.conversation, JSON.stringify(result.denials ?? [])],
      JSON.stringify(result.change),
      run,
    );
    this.#db.run(
      "DELETE FROM runs WHERE id <= (SELECT max(id) FROM runs) - ? AND outcome IS NOT NULL",
      JOBS_KEPT,
    );
  }

  /** Closes the runs that a listener died with. */
  endAbandoned(): void {
    this.#db.run(
      "UPDATE runs SET outcome = 'interrupted', detail = 'the listener died' WHERE outcome IS NULL",
    );
  }

  runningJobIds(): string[] {
    const sql = "SELECT job_id AS jobId FROM runs WHERE outcome IS NULL";
    return this.#db.all<{ jobId: string }>(sql).map(({ jobId }) => jobId);
  }

  /** When the subject's `nth` latest run started, if it has had that many. */
  nthLatestStart(subject: string, nth: number): number | undefined {
    return this.#db.get<{ at: number }>(
      `SELECT started_at AS at FROM runs WHERE subject = ?
       ORDER BY started_at DESC LIMIT 1 OFFSET ?`,
      subject,
      nth - 1,
    )?.at;
  }

  /** What a job's latest `runs` have used up. */
  spent(jobId: string, subject: string, runs: number): Spent {
    return this.#db.get(
      `SELECT total(ended_at - started_at) AS ms, total(cost_usd) AS costUsd
       FROM (SELECT * FROM runs WHERE subject = ? AND job_id = ? ORDER BY id DESC LIMIT ?)`,
      subject,
      jobId,
      runs,
    )!;
  }

  /** Newest first. */
  recent(): Run[] {
    return this.#db.all<Omit<Run, "change"> & { denials: string; change: string | null }>(
      `SELECT job_id AS jobId, subject, kind, key, title, worker, started_at AS startedAt,
       ended_at AS endedAt, outcome, detail, exit_code AS exitCode, cost_usd AS costUsd, directory,
       conversation, denials, change FROM runs ORDER BY id DESC`,
    ).map((run) => ({
      ...run,
      denials: JSON.parse(run.denials),
      change: JSON.parse(run.change ?? "null"),
    }));
  }

  conversation(subject: string, worker: string): string | undefined {
    const sql = "SELECT conversation FROM conversations WHERE subject = ? AND worker = ?";
    return this.#db.get<{ conversation: string }>(sql, subject, worker)?.conversation;
  }

  noteDirectory(run: number, directory: string): void {
    this.#db.run("UPDATE runs SET directory = ? WHERE id = ?", directory, run);
  }

  noteConversation(run: number, conversation: string): void {
    this.#db.transaction(() => {
      this.#db.run("UPDATE runs SET conversation = ? WHERE id = ?", conversation, run);
      this.#db.run(
        `REPLACE INTO conversations (subject, worker, conversation)
         SELECT subject, worker, conversation FROM runs WHERE id = ?`,
        run,
      );
      this.#db.run(
        "DELETE FROM conversations WHERE id <= (SELECT max(id) FROM conversations) - ?",
        CONVERSATIONS_KEPT,
      );
    });
  }
}
