/**
 * The listener's memory on disk: where it is in the stream, and all that it has not finished.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { isUserError } from "../../lib/errors.ts";
import { exists, filesIn, makePrivateDirectory, remove, renameFile } from "../../lib/files.ts";
import { dirname, join } from "../../lib/paths.ts";
import { fileSafe } from "../../lib/text.ts";
import { Database } from "./database.ts";
import { Deliveries } from "./deliveries.ts";
import { History } from "./history.ts";
import { Leases } from "./leases.ts";
import { Queue } from "./queue.ts";
import { Requests } from "./requests.ts";

export class Ledger extends Database {
  readonly queue: Queue = new Queue(this);
  readonly leases: Leases = new Leases(this);
  readonly history: History = new History(this);
  readonly requests: Requests = new Requests(this);
  readonly deliveries: Deliveries = new Deliveries(this);

  /**
   * Decides where reading resumes. `cursor` is the shared cursor file's, which the Python client
   * may have moved. With no position at all, the server resumes from the connection's ack, and
   * what happened before `connectedAt` is history.
   */
  resume(cursor: number | undefined, connectedAt: number | undefined): void {
    this.transaction(() => {
      const [position, ours] = [this.fact("position"), this.fact("cursor")];
      if (cursor === undefined) {
        if (position === undefined) this.setFact("historyEndsAt", connectedAt);
      } else if (ours === undefined || cursor > ours) {
        const done = this.all<{ id: number }>(
          "SELECT id FROM events WHERE id > ? AND id <= ? AND state <> 'lost'",
          ...[ours ?? 0, cursor],
        );
        for (const { id } of done) this.queue.remove(id);
        this.setFact("position", Math.max(position ?? 0, cursor));
        this.setFact("cursor", cursor);
      }
    });
  }

  /** Follows a clock that was set back, so that nothing waits for the same hours twice. */
  setBack(ms: number): void {
    this.transaction(() => {
      this.run(
        `UPDATE events SET due_at = due_at - ?1, received_at = received_at - ?1,
         held_since = held_since - ?1`,
        ms,
      );
      this.run("UPDATE runs SET started_at = started_at - ?1, ended_at = ended_at - ?1", ms);
      const lastPullAt = this.fact("lastPullAt");
      this.setFact("lastPullAt", lastPullAt && lastPullAt - ms);
    });
  }

  /** Reads the stream again from this event on. What it shows as finished is not run again. */
  rewind(eventId: number): void {
    this.transaction(() => {
      this.setFact("position", Math.min(this.fact("position") ?? Infinity, eventId - 1));
      this.setFact("historyEndsAt", undefined);
    });
  }
}

function ledgerFolder(home: string): string {
  return inHome(home, "listener");
}

export function ledgerPath(home: string, connectionId: string): string {
  return join(ledgerFolder(home), `${fileSafe(connectionId)}.sqlite`);
}

export function ledgerPaths(home: string): string[] {
  return filesIn(ledgerFolder(home)).filter((path) => path.endsWith(".sqlite"));
}

/** For reading beside a listener, or without one. `undefined` if none has run on the connection. */
export function existingLedger(home: string, connectionId: string): Ledger | undefined {
  const path = ledgerPath(home, connectionId);
  return exists(path) ? new Ledger(path) : undefined;
}

/** Touched to wake whoever waits for a request or an answer. */
export function controlPath(ledger: string): string {
  return ledger.replace(/\.sqlite$/, ".control");
}

/** Held for as long as a listener runs on the connection. */
export function listenerLockPath(ledger: string): string {
  return ledger.replace(/\.sqlite$/, ".lock");
}

/**
 * Opens the ledger for the listener that holds its lock. A damaged one is set aside, since the
 * cursor is below every waiting event and the stream can be read again from there.
 */
export function openLedger(path: string, onSetAside: (path: string) => void): Ledger {
  const open = (): Ledger => {
    makePrivateDirectory(dirname(path));
    // SQLite gives its other files the mode of this one.
    Deno.openSync(path, { write: true, create: true, mode: 0o600 }).close();
    const ledger = new Ledger(path);
    try {
      ledger.check();
      return ledger;
    } catch (error) {
      ledger[Symbol.dispose]();
      throw error;
    }
  };
  try {
    return open();
  } catch (error) {
    if (!isUserError(error, "ledger_damaged")) throw error;
    renameFile(path, `${path}.damaged`);
    for (const ending of ["-wal", "-shm"]) remove(path + ending);
    onSetAside(`${path}.damaged`);
    return open();
  }
}
