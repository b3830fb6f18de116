/**
 * A SQLite file that migrates itself, and shrinks as it is emptied. Any number of processes may
 * have it open.
 *
 * @module
 */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { messageOf } from "./errors.ts";

/** SQL. A released step never changes: add another. */
export type Migration = string;

export type SqliteFault = "damaged" | "too_new" | "unusable";

export interface SqliteOptions {
  /** A file's version is the number of these steps that it has been through. */
  migrations: readonly Migration[];
  /** Makes the error to throw, since SQLite's own words name neither the file nor a remedy. */
  explain(fault: SqliteFault, cause: unknown): Error;
  /** Whether a commit waits for the disk. It survives a crash either way. @default false */
  durable?: boolean;
}

/** `undefined` is bound as NULL. */
export type SqlValue = SQLInputValue | undefined;

/** How long a write waits for another process's. */
const BUSY_MS = 10_000;

export class Sqlite implements Disposable {
  readonly #connection: DatabaseSync;
  readonly #explain: SqliteOptions["explain"];
  readonly #statements = new Map<string, StatementSync>();
  #afterCommit: Set<() => void> | undefined;

  constructor(path: string, { migrations, explain, durable = false }: SqliteOptions) {
    this.#explain = explain;
    this.#connection = this.#explained(() => new DatabaseSync(path, { timeout: BUSY_MS }));
    try {
      const version = this.#version(migrations);
      this.#shrinkOnCommit();
      this.exec(`PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 1048576;
        PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}`);
      if (version < migrations.length) this.transaction(() => this.#migrate(migrations));
    } catch (error) {
      this.#connection.close();
      throw error;
    }
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#explained(() => this.#prepared(sql).get(...bound(values))) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#explained(() => this.#prepared(sql).all(...bound(values))) as Row[];
  }

  /** The number in the query's one column, with 0 for none. */
  number(sql: string, ...values: SqlValue[]): number {
    return Number(Object.values(this.get<object>(sql, ...values) ?? {})[0] ?? 0);
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: SqlValue[]): number {
    return Number(this.#explained(() => this.#prepared(sql).run(...bound(values))).changes);
  }

  /** Runs several statements, with no values. */
  exec(sql: string): void {
    this.#explained(() => this.#connection.exec(sql));
  }

  /** All of `action`'s writes happen or none do. It must not await. Transactions nest. */
  transaction<Result>(action: () => Result): Result {
    const outer = this.#afterCommit;
    // IMMEDIATE, since a reader that later writes would fail instead of waiting its turn.
    this.run(outer ? "SAVEPOINT inner" : "BEGIN IMMEDIATE");
    const afterCommit = this.#afterCommit = outer ?? new Set();
    let result: Result;
    try {
      result = action();
      this.run(outer ? "RELEASE inner" : "COMMIT");
    } catch (error) {
      // A full disk makes SQLite roll back by itself.
      if (this.#connection.isTransaction) {
        this.exec(outer ? "ROLLBACK TO inner; RELEASE inner" : "ROLLBACK");
      }
      throw error;
    } finally {
      this.#afterCommit = outer;
    }
    if (!outer) afterCommit.forEach((callback) => callback());
    return result;
  }

  /** Calls `callback` once, when the transaction under way has committed. */
  afterCommit(callback: () => void): void {
    this.#afterCommit!.add(callback);
  }

  /** Makes every commit so far survive a power cut, and gives free space back. */
  flush(): void {
    this.get("PRAGMA wal_checkpoint(PASSIVE)");
  }

  /** Reads the whole file, and throws if SQLite finds it damaged. */
  check(): void {
    const verdict = this.get<{ quick_check: string }>("PRAGMA quick_check(1)")?.quick_check;
    if (verdict !== "ok") throw this.#explain("damaged", new Error("it is malformed"));
  }

  [Symbol.dispose](): void {
    this.#connection.close();
  }

  #version(migrations: readonly Migration[]): number {
    const version = this.number("PRAGMA user_version");
    if (version <= migrations.length) return version;
    throw this.#explain("too_new", new Error(`it has version ${version}`));
  }

  #migrate(migrations: readonly Migration[]): void {
    // Read again, since another process may have migrated while we waited for the lock.
    for (const step of migrations.slice(this.#version(migrations))) this.exec(step);
    this.exec(`PRAGMA user_version = ${migrations.length}`);
  }

  #shrinkOnCommit(): void {
    if (this.number("PRAGMA auto_vacuum") !== 0) return;
    try {
      // A file that was made without the setting takes it only by being rewritten.
      this.#connection.exec("PRAGMA auto_vacuum = FULL; VACUUM");
    } catch {
      // That needs free space. The file works as it is, and the next opening tries again.
    }
  }

  #explained<Result>(action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      const damaged = /malformed|not a database|no such (table|column)/.test(messageOf(error));
      throw this.#explain(damaged ? "damaged" : "unusable", error);
    }
  }

  #prepared(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#connection.prepare(sql));
  }
}

function bound(values: SqlValue[]): SQLInputValue[] {
  return values.map((value) => value ?? null);
}
