/**
 * Each subject's delivery, step by step. Open pull requests are always kept, and the rest is bounded.
 *
 * @module
 */

import type { JobResult } from "../../jobs/job.ts";
import type { HoldBack } from "../../jobs/delivery/hold_back.ts";
import type { Database } from "./database.ts";

export type ChecksState = "none" | "pending" | "failing" | "passing";

/** Why a pull request waits for a person. */
export type Wait = "checks" | "base_fails" | "conflict" | "pushed_by_other";

/** Stored as JSON, so a change to this shape needs a migration. */
export interface DeliveryRecord {
  readonly subject: string;
  /** As much of an event's payload as says what the subject is, and where it is answered. */
  readonly about: Record<string, unknown>;
  /** The top of the person's checkout. */
  readonly repository: string;
  /** A run that has ended, and whose commit is being delivered. It is not run again. */
  readonly pending?: {
    readonly eventId: number;
    readonly messages: number;
    readonly result: JobResult;
  };
  /** On the remote. */
  readonly branch?: string;
  /** The commits that we have pushed there, or tried to. */
  readonly pushed: readonly string[];
  /** The last of those that people were told of, and when. */
  readonly delivered?: { readonly commit: string; readonly at: number };
  /** Why the latest commits have not gone. */
  readonly held?: HoldBack;
  readonly link?: string;
  readonly pull?: number;
  /** `merged` becomes `retired` once the worktree has been dealt with. */
  readonly ended?: "merged" | "retired" | "closed";
  readonly follow: Follow;
}

/** What following the pull request has seen and done. */
export interface Follow {
  readonly checks?: ChecksState;
  /** The commit that last had a try at each, and how many tries there have been in a row. */
  readonly checkTries?: Tries & { readonly names: readonly string[] };
  readonly conflictTries?: Tries;
  /** The comments that have been passed on or passed over. */
  readonly seen?: readonly string[];
  /** How many more there were at the last look. */
  readonly gathered?: number;
  readonly waiting?: Wait;
  /** The waits that the subject has been told of, for one commit. */
  readonly told?: { readonly commit: string; readonly waits: readonly Wait[] };
}

export interface Tries {
  readonly commit: string;
  readonly count: number;
}

const KEPT = 2000;

export class Deliveries {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  of(subject: string): DeliveryRecord | undefined {
    return this.#read("WHERE subject = ?", subject)[0];
  }

  /** Those with a pull request that is open, or a worktree still to remove. */
  followed(): DeliveryRecord[] {
    return this.#read("WHERE followed ORDER BY id");
  }

  /** Open pull requests and branches that are held back, newest first. */
  open(limit: number): DeliveryRecord[] {
    const clause = "WHERE followed OR record ->> 'held' NOT NULL ORDER BY id DESC LIMIT ?";
    return this.#read(clause, limit).filter(({ ended }) => !ended);
  }

  save(record: DeliveryRecord): DeliveryRecord {
    const followed = record.pull !== undefined && (!record.ended || record.ended === "merged");
    this.#db.run(
      "REPLACE INTO deliveries (subject, followed, record) VALUES (?, ?, ?)",
      ...[record.subject, Number(followed), JSON.stringify(record)],
    );
    this.#db.run(
      `DELETE FROM deliveries WHERE NOT followed
       AND id <= (SELECT id FROM deliveries ORDER BY id DESC LIMIT 1 OFFSET ?)`,
      KEPT,
    );
    return record;
  }

  #read(clause: string, ...values: (string | number)[]): DeliveryRecord[] {
    return this.#db.all<{ record: string }>(`SELECT record FROM deliveries ${clause}`, ...values)
      .map(({ record }) => JSON.parse(record));
  }
}
