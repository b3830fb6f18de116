/**
 * An inbox's folder: one SQLite file, and beside it the key to its contents.
 *
 * The folder appears whole or not at all. So a missing key or database is always a loss, and is
 * reported rather than replaced. Any number of processes may open the same folder.
 *
 * @module
 */

import { messageOf, UserError } from "../lib/errors.ts";
import { exists, makePrivateDirectory, readText, remove, writeAtomic } from "../lib/files.ts";
import { KEY_BYTES } from "../lib/gcm.ts";
import { dirname, join } from "../lib/paths.ts";
import { restrictToOwner, syncDirectory } from "../lib/platform.ts";
import { Sqlite, type SqliteFault, type SqlValue } from "../lib/sqlite.ts";
import { randomHex } from "../lib/text.ts";
import { MIGRATIONS } from "./schema.ts";
import { Seal } from "./seal.ts";

const DATABASE_FILE = "inbox.sqlite";
const KEY_FILE = "inbox.key";

interface SealedRow {
  position: number;
  key: string;
  sealed: Uint8Array;
}

export type Table = "items" | "checkpoints" | "records";

export class Store extends Sqlite {
  readonly folder: string;
  readonly seal: Seal;
  /** Random, and fixed for the life of this store. */
  readonly epoch: string;
  readonly #keyText: string;

  /** Throws `inbox_key_lost`, `inbox_damaged`, `inbox_too_new` or `inbox_unusable`. */
  constructor(folder: string, { durable }: { durable: boolean }) {
    const [database, key] = [join(folder, DATABASE_FILE), join(folder, KEY_FILE)];
    if (!exists(database) && !exists(key)) create(folder);
    if (!exists(database)) throw damaged(folder, `${DATABASE_FILE} is missing`);
    const keyText = readText(key)?.trim();
    if (keyText === undefined) throw keyLost(folder, "is missing");
    if (!new RegExp(`^[0-9a-f]{${KEY_BYTES * 2}}$`).test(keyText)) {
      throw keyLost(folder, "is damaged");
    }
    // A restored backup may have lost its modes.
    for (const path of [folder, database, key]) restrictToOwner(path);

    super(database, { migrations: MIGRATIONS, explain: explainIn(folder), durable });
    this.folder = folder;
    this.#keyText = keyText;
    this.seal = new Seal(Uint8Array.fromHex(keyText));
    try {
      this.exec("PRAGMA secure_delete = ON");
      this.epoch = this.#readEpoch();
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  #readEpoch(): string {
    const row = this.get<SealedRow>("SELECT sealed FROM store");
    if (!row) throw damaged(this.folder, `${DATABASE_FILE} holds no inbox`);
    const epoch = this.seal.decrypt(row.sealed, "store");
    if (typeof epoch !== "string") throw keyLost(this.folder, "does not fit the database");
    return epoch;
  }

  encrypt(table: Table, key: string, value: unknown): Uint8Array {
    return this.seal.encrypt(value, `${table}:${key}`);
  }

  /**
   * The rows that `clauses` select, each with its decrypted `value`. One that cannot be decrypted
   * is set aside, so that it harms nothing else.
   */
  select<Value, Row = unknown>(
    table: Table,
    clauses: string,
    ...values: SqlValue[]
  ): (Row & { value: Value })[] {
    const sql = `SELECT rowid AS position, * FROM ${table} WHERE ${clauses}`;
    const rows = this.all<Row & SealedRow>(sql, ...values)
      .map((row) => ({
        ...row,
        value: this.seal.decrypt(row.sealed, `${table}:${row.key}`) as Value,
      }));
    const unreadable = rows.filter(({ value }) => value === undefined);
    if (!unreadable.length) return rows;
    this.transaction(() => {
      for (const { position } of unreadable) {
        const collection = table === "records" ? "collection" : "NULL";
        const row = `FROM ${table} WHERE rowid = ?`;
        this.run(
          `INSERT INTO set_aside SELECT '${table}', rowid, ${collection}, key, sealed ${row}`,
          position,
        );
        this.run(`DELETE ${row}`, position);
      }
    });
    return this.select(table, clauses, ...values);
  }

  /** Throws `inbox_damaged` unless the file is sound, and sets aside every unreadable row. */
  verify(): void {
    this.check();
    for (const table of ["items", "checkpoints", "records"] as const) {
      // A few at a time, since they may not fit in memory together.
      const next = "sealed IS NOT NULL AND rowid > ? ORDER BY rowid LIMIT 20";
      let after: number | undefined = 0;
      while ((after = this.select<unknown, SealedRow>(table, next, after).at(-1)?.position));
    }
  }

  /** SQLite would go on writing to a deleted file, which nobody could ever read. */
  assertPresent(): void {
    const sameKey = readText(join(this.folder, KEY_FILE))?.trim() === this.#keyText;
    if (sameKey && exists(join(this.folder, DATABASE_FILE))) return;
    throw new UserError(`The inbox in ${this.folder} was deleted or replaced while in use.`, {
      hint: "Start this program again.",
      code: "inbox_deleted",
    });
  }
}

function damaged(folder: string, reason: string, cause?: unknown): UserError {
  return new UserError(`The inbox in ${folder} is damaged: ${reason}.`, {
    hint: "Restore that folder from a backup, or move it away to start with an empty one.",
    code: "inbox_damaged",
    cause,
  });
}

function keyLost(folder: string, reason: string): UserError {
  return new UserError(`The key ${join(folder, KEY_FILE)} ${reason}.`, {
    hint: `Restore it from a backup, or move ${folder} away to start with an empty inbox.`,
    code: "inbox_key_lost",
  });
}

function explainIn(folder: string): (fault: SqliteFault, cause: unknown) => UserError {
  return (fault, cause) => {
    switch (fault) {
      case "damaged":
        return damaged(folder, messageOf(cause), cause);
      case "too_new":
        return new UserError(`The inbox in ${folder} was written by a newer release.`, {
          hint: "Update this program.",
          code: "inbox_too_new",
        });
      case "unusable":
        return new UserError(`The inbox in ${folder} cannot be used: ${messageOf(cause)}.`, {
          hint: "Check the free space and that the folder can be written.",
          code: "inbox_unusable",
          cause,
        });
    }
  };
}

function create(folder: string): void {
  const draft = `${folder}.${randomHex(8)}.new`;
  makePrivateDirectory(draft);
  try {
    const key = crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    writeAtomic(join(draft, KEY_FILE), `${key.toHex()}\n`);
    // SQLite gives its other files the mode of this one.
    writeAtomic(join(draft, DATABASE_FILE), "", { durable: false });
    {
      const options = { migrations: MIGRATIONS, explain: explainIn(folder), durable: true };
      using database = new Sqlite(join(draft, DATABASE_FILE), options);
      const epoch = new Seal(key).encrypt(randomHex(32), "store");
      database.run("INSERT INTO store (sealed) VALUES (?)", epoch);
    }
    syncDirectory(draft);
    Deno.renameSync(draft, folder);
    syncDirectory(dirname(folder));
  } catch (error) {
    remove(draft);
    // Either another process got there first, or the folder holds remains that the caller reports.
    if (!exists(folder)) throw error;
  }
}
