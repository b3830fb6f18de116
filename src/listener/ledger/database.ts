/**
 * The listener's SQLite file: one for each connection.
 *
 * A commit survives a crash at once. It survives a power cut after `flush()`, which comes before
 * anything that cannot be taken back, such as an ack.
 *
 * @module
 */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { messageOf, UserError } from "../../lib/errors.ts";

const FORMAT = 1;

const SCHEMA = `
  CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

  CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    lane TEXT NOT NULL,
    state TEXT NOT NULL,
    due_at REAL NOT NULL,
    received_at REAL NOT NULL,
    dated_at REAL,
    lost_to TEXT,
    failures INTEGER NOT NULL DEFAULT 0,
    strikes INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE envelopes (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
  CREATE TRIGGER forget_envelope AFTER DELETE ON events
    BEGIN DELETE FROM envelopes WHERE id = old.id; END;
  CREATE INDEX events_of_subject ON events (subject, state = 'behind', id);
  CREATE INDEX events_ready ON events (lane, failures, id) WHERE state = 'ready';
  CREATE INDEX events_due ON events (due_at) WHERE state IN ('deferred', 'lost');
  CREATE INDEX events_unfinished ON events (id) WHERE state <> 'lost';

  CREATE TABLE leases (
    session_id TEXT PRIMARY KEY,
    subject TEXT NOT NULL,
    event_id INTEGER NOT NULL,
    decline TEXT,
    pid INTEGER
  ) WITHOUT ROWID;

  CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT,
    worker TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    outcome TEXT,
    detail TEXT,
    exit_code INTEGER,
    cost_usd REAL,
    directory TEXT,
    conversation TEXT
  );
  CREATE INDEX runs_of_subject ON runs (subject, started_at);

  CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    worker TEXT NOT NULL,
    conversation TEXT NOT NULL,
    UNIQUE (subject, worker)
  );
  PRAGMA user_version = ${FORMAT};
`;

type Value = SQLInputValue | undefined;

/** Single values, kept beside the tables. */
export interface Facts {
  /** The last event read from the stream. */
  position: number;
  /** The last cursor that this listener gave out. */
  cursor: number;
  /** Events from before this time are history, not work. */
  historyEndsAt: number;
  /** For `status`. */
  listener: { pid: number; startedAt: number; directory: string; worker: string };
  lastPullAt: number;
  pullProblem: string;
  pause: { until: number; reason: string };
}

/** SQLite's own words name neither the file nor a remedy. */
export function ledgerFailure(path: string, cause: unknown): UserError {
  const damaged = /malformed|not a database/.test(messageOf(cause));
  return new UserError(`The listener's ledger ${path} cannot be used: ${messageOf(cause)}.`, {
    hint: damaged
      ? "Run papaya-agent listen, which sets it aside and reads the waiting events again."
      : "Check the free space and that the file can be written, then try again.",
    code: damaged ? "ledger_damaged" : "ledger_unusable",
    cause,
  });
}

export class Database implements Disposable {
  readonly #path: string;
  readonly #sqlite: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  constructor(path: string) {
    this.#path = path;
    this.#sqlite = this.#explained(() => new DatabaseSync(path));
    try {
      this.#exec(`PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1048576`);
      const format = (): number =>
        this.get<{ user_version: number }>("PRAGMA user_version")!.user_version;
      if (format() === 0) this.transaction(() => format() || this.#exec(SCHEMA));
      if (format() > FORMAT) {
        throw new UserError(`${path} was written by a newer papaya-agent.`, {
          hint: "Run papaya-agent update",
          code: "ledger_too_new",
        });
      }
    } catch (error) {
      this.#sqlite.close();
      throw error;
    }
  }

  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#explained(() => this.#prepared(sql).get(...bound(values))) as Row | undefined;
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#explained(() => this.#prepared(sql).all(...bound(values))) as Row[];
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#explained(() => this.#prepared(sql).run(...bound(values))).changes);
  }

  /** All of `change` is saved, or none of it. Inside another transaction it joins that one. */
  transaction<T>(change: () => T): T {
    if (this.#sqlite.isTransaction) return change();
    this.run("BEGIN IMMEDIATE");
    try {
      const result = change();
      this.run("COMMIT");
      return result;
    } finally {
      if (this.#sqlite.isTransaction) this.run("ROLLBACK");
    }
  }

  fact<Name extends keyof Facts>(name: Name): Facts[Name] | undefined {
    const row = this.get<{ value: string }>("SELECT value FROM facts WHERE name = ?", name);
    return row && JSON.parse(row.value);
  }

  setFact<Name extends keyof Facts>(name: Name, value: Facts[Name] | undefined): void {
    if (value === undefined) this.run("DELETE FROM facts WHERE name = ?", name);
    else this.run("REPLACE INTO facts VALUES (?, ?)", name, JSON.stringify(value));
  }

  flush(): void {
    this.get("PRAGMA wal_checkpoint(PASSIVE)");
  }

  [Symbol.dispose](): void {
    this.#sqlite.close();
  }

  #exec(sql: string): void {
    this.#explained(() => this.#sqlite.exec(sql));
  }

  #explained<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw ledgerFailure(this.#path, error);
    }
  }

  #prepared(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#sqlite.prepare(sql));
  }
}

function bound(values: Value[]): SQLInputValue[] {
  return values.map((value) => value ?? null);
}
