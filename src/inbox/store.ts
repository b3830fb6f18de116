/**
 * An inbox's folder: one SQLite file, and beside it the key to its contents.
 *
 * The folder appears whole or not at all. So a missing key or database is always a loss, and is
 * reported rather than replaced. Any number of processes may open the same folder.
 *
 * @module
 */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { dirname, join } from "pathe";
import { isUserError, messageOf, UserError } from "../lib/errors.ts";
import { exists, makePrivateDirectory, readText, remove, writeAtomic } from "../lib/files.ts";
import { KEY_BYTES } from "../lib/gcm.ts";
import { restrictToOwner, syncDirectory } from "../lib/platform.ts";
import { randomHex } from "../lib/text.ts";
import { FORMAT, SCHEMA } from "./schema.ts";
import { Seal } from "./seal.ts";

const DATABASE_FILE = "inbox.sqlite";
const KEY_FILE = "inbox.key";

/** How long a write waits for another process's. */
const BUSY_MS = 10_000;

export interface SealedRow {
  key: string;
  sealed: Uint8Array;
}

export type Table = "items" | "checkpoints" | "records";

export class Store implements Disposable {
  readonly folder: string;
  readonly seal: Seal;
  /** Random, and fixed for the life of this store. */
  readonly epoch: string;
  readonly #database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #afterCommit: Set<() => void> | undefined;

  /** Throws `inbox_key_lost`, `inbox_damaged` or `inbox_too_new`. */
  constructor(folder: string, { durable }: { durable: boolean }) {
    this.folder = folder;
    const [database, key] = [join(folder, DATABASE_FILE), join(folder, KEY_FILE)];
    if (!exists(database) && !exists(key)) create(folder);
    if (!exists(database)) throw this.damaged(`${DATABASE_FILE} is missing`);
    const keyText = readText(key)?.trim();
    if (keyText === undefined) throw this.#keyLost("is missing");
    if (!new RegExp(`^[0-9a-f]{${KEY_BYTES * 2}}$`).test(keyText)) {
      throw this.#keyLost("is damaged");
    }
    // A restored backup may have lost its modes.
    for (const path of [folder, database, key]) restrictToOwner(path);

    this.seal = new Seal(Uint8Array.fromHex(keyText));
    this.#database = new DatabaseSync(database, { timeout: BUSY_MS });
    try {
      this.epoch = this.#readEpoch();
      this.#database.exec(
        `PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}; PRAGMA secure_delete = ON`,
      );
    } catch (error) {
      this.#database.close();
      throw this.#explained(error);
    }
  }

  #readEpoch(): string {
    const format = this.get<{ user_version: number }>("PRAGMA user_version")!.user_version;
    if (format > FORMAT) {
      throw new UserError(`The inbox in ${this.folder} was written by a newer release.`, {
        hint: "Update this program.",
        code: "inbox_too_new",
      });
    }
    const row = format === FORMAT && this.get<SealedRow>("SELECT sealed FROM store");
    if (!row) throw this.damaged(`${DATABASE_FILE} holds no inbox`);
    const epoch = this.seal.open(row.sealed, "store");
    if (typeof epoch !== "string") throw this.#keyLost("does not fit the database");
    return epoch;
  }

  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, statement = this.#database.prepare(sql));
    return statement;
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#statement(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#statement(sql).all(...values) as Row[];
  }

  /** The number in the query's one column, with 0 for none. */
  number(sql: string, ...values: SQLInputValue[]): number {
    return Number(Object.values(this.get<object>(sql, ...values) ?? {})[0] ?? 0);
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return Number(this.#statement(sql).run(...values).changes);
  }

  close(table: Table, key: string, value: unknown): Uint8Array {
    return this.seal.close(value, `${table}:${key}`);
  }

  open<Value>(table: Table, { key, sealed }: SealedRow): Value {
    const value = this.seal.open(sealed, `${table}:${key}`);
    if (value === undefined) throw this.damaged(`one of its ${table} cannot be decrypted`);
    return value as Value;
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
      if (this.#database.isTransaction) {
        this.#database.exec(outer ? "ROLLBACK TO inner; RELEASE inner" : "ROLLBACK");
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

  /** Reads everything, and throws `inbox_damaged` unless all of it is sound. */
  verify(): void {
    try {
      const verdict = this.get<{ quick_check: string }>("PRAGMA quick_check(1)")!.quick_check;
      if (verdict !== "ok") throw this.damaged("SQLite's check failed");
      for (const table of ["items", "checkpoints", "records"] as const) {
        const rows = this.#statement(`SELECT key, sealed FROM ${table} WHERE sealed IS NOT NULL`);
        for (const row of rows.iterate()) this.open(table, row as unknown as SealedRow);
      }
    } catch (error) {
      throw this.#explained(error);
    }
  }

  damaged(reason: string, cause?: unknown): UserError {
    return new UserError(`The inbox in ${this.folder} is damaged: ${reason}.`, {
      hint: "Restore that folder from a backup, or move it away to start with an empty one.",
      code: "inbox_damaged",
      cause,
    });
  }

  #keyLost(reason: string): UserError {
    return new UserError(`The key ${join(this.folder, KEY_FILE)} ${reason}.`, {
      hint: `Restore it from a backup, or move ${this.folder} away to start with an empty inbox.`,
      code: "inbox_key_lost",
    });
  }

  #explained(error: unknown): unknown {
    const corrupt = /not a database|malformed|no such (table|column)/.test(messageOf(error));
    return corrupt && !isUserError(error) ? this.damaged(messageOf(error), error) : error;
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }
}

function create(folder: string): void {
  const draft = `${folder}.${randomHex(8)}.new`;
  makePrivateDirectory(draft);
  try {
    const key = crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    writeAtomic(join(draft, KEY_FILE), `${key.toHex()}\n`);
    // SQLite gives its other files the mode of this one.
    writeAtomic(join(draft, DATABASE_FILE), "", { durable: false });
    const database = new DatabaseSync(join(draft, DATABASE_FILE));
    database.exec(`BEGIN; ${SCHEMA}`);
    database.prepare("INSERT INTO store (sealed) VALUES (?)")
      .run(new Seal(key).close(randomHex(32), "store"));
    database.exec("COMMIT; PRAGMA journal_mode = WAL");
    database.close();
    syncDirectory(draft);
    Deno.renameSync(draft, folder);
    syncDirectory(dirname(folder));
  } catch (error) {
    remove(draft);
    // Either another process got there first, or the folder holds remains that the caller reports.
    if (!exists(folder)) throw error;
  }
}
