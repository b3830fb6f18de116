import type { Migration } from "../../lib/sqlite.ts";

const FIRST_TABLES = `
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
`;

/** A lease that format 1 would have declined as interrupted is now extended, under its own id. */
const KEPT_LEASES = `
  ALTER TABLE events RENAME COLUMN strikes TO tries;
  ALTER TABLE events ADD COLUMN runs INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE events ADD COLUMN lease_id TEXT;
  ALTER TABLE events ADD COLUMN held_since REAL;
  ALTER TABLE events ADD COLUMN told_held INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE events ADD COLUMN released INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX events_held ON events (id) WHERE lease_id IS NOT NULL;

  ALTER TABLE leases ADD COLUMN release TEXT;
  UPDATE leases SET release = CASE
    WHEN decline IS NULL THEN '{"as":"plain"}'
    WHEN decline <> 'The run was interrupted on this machine'
      THEN json_object('as', 'declined', 'reason', '') END;
  ALTER TABLE leases DROP COLUMN decline;
  UPDATE events SET lease_id = leases.session_id, held_since = received_at
    FROM leases WHERE leases.event_id = events.id AND leases.release IS NULL;
`;

const REPORTS = `
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queue TEXT NOT NULL,
    post TEXT NOT NULL,
    lost TEXT
  );
  CREATE TABLE reported (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL UNIQUE,
    memory TEXT NOT NULL,
    asked_at REAL
  );
`;

const CONTROL = `
  ALTER TABLE events ADD COLUMN follow_ups TEXT NOT NULL DEFAULT '[]';
  ALTER TABLE runs ADD COLUMN key TEXT;
  ALTER TABLE runs ADD COLUMN change TEXT;
  CREATE TABLE retryable (position INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE, json TEXT NOT NULL);
  CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT, answer TEXT);
`;

const DELIVERIES = `
  CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL UNIQUE,
    followed INTEGER NOT NULL,
    record TEXT NOT NULL
  );
`;

const CANCELS = `
  ALTER TABLE events ADD COLUMN cancelled INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX events_cancelled ON events (id) WHERE cancelled;
`;

/** The ledger's tables, step by step. Add a step at the end; a released one never changes. */
export const MIGRATIONS: Migration[] = [
  FIRST_TABLES,
  KEPT_LEASES,
  "ALTER TABLE runs ADD COLUMN denials TEXT NOT NULL DEFAULT '[]'",
  "ALTER TABLE events ADD COLUMN reserved_at INTEGER",
  REPORTS,
  CONTROL,
  DELIVERIES,
  CANCELS,
];
