/**
 * The tables of an inbox. A change is a new step at the end of `MIGRATIONS`.
 *
 * Every `key`, label and `fingerprint` is blinded, and every `sealed` is encrypted.
 *
 * @module
 */

import type { Migration } from "../lib/sqlite.ts";

/** What an item can be looked up by. */
export const LABELS = ["recipient", "topic", "scope", "kind"] as const;

const FIRST_TABLES = `
  CREATE TABLE store (sealed BLOB NOT NULL, pending INTEGER NOT NULL DEFAULT 0);

  -- "finished" numbers the items in the order they were processed. An old one loses its content
  -- first and its row later, so that a repeat of it is still recognised.
  CREATE TABLE items (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    fingerprint TEXT,
    ${LABELS.map((label) => `${label} TEXT`).join(", ")},
    added_at INTEGER NOT NULL,
    shown_at INTEGER,
    finished INTEGER,
    sealed BLOB
  );
  CREATE INDEX pending ON items (sequence) WHERE finished IS NULL;
  ${
  LABELS.map((label) =>
    `CREATE INDEX pending_${label} ON items (${label}, sequence)
       WHERE finished IS NULL AND ${label} IS NOT NULL;`
  ).join("\n")
}
  CREATE INDEX retained ON items (sequence) WHERE sealed IS NOT NULL;
  CREATE INDEX retained_topic ON items (topic, sequence) WHERE sealed IS NOT NULL;
  CREATE INDEX remembered ON items (finished) WHERE finished IS NOT NULL;
  CREATE INDEX processed ON items (finished) WHERE finished IS NOT NULL AND sealed IS NOT NULL;

  -- Counting rows would make every receipt cost more as the backlog grows.
  CREATE TRIGGER added AFTER INSERT ON items BEGIN UPDATE store SET pending = pending + 1; END;
  CREATE TRIGGER finished AFTER UPDATE OF finished ON items WHEN old.finished IS NULL
    BEGIN UPDATE store SET pending = pending - 1; END;
  CREATE TRIGGER removed AFTER DELETE ON items WHEN old.finished IS NULL
    BEGIN UPDATE store SET pending = pending - 1; END;

  CREATE TABLE checkpoints (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    active INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    sealed BLOB NOT NULL
  );

  CREATE TABLE records (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    collection TEXT NOT NULL,
    sealed BLOB NOT NULL
  );
  CREATE INDEX collections ON records (collection, position);
`;

/** Rows that could not be decrypted. An item's `position` is its sequence. */
const SET_ASIDE = `CREATE TABLE set_aside (
  source TEXT NOT NULL, position INTEGER NOT NULL, collection TEXT, key TEXT NOT NULL, sealed BLOB
)`;

export const MIGRATIONS: Migration[] = [FIRST_TABLES, SET_ASIDE];
