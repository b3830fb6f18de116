/**
 * The listener's SQLite file: one for each connection.
 *
 * A commit survives a crash at once. It survives a power cut after `flush()`, which comes before
 * anything that cannot be taken back, such as an ack.
 *
 * @module
 */

import { messageOf, UserError } from "../../lib/errors.ts";
import { ifExists } from "../../lib/files.ts";
import { Sqlite, type SqliteFault } from "../../lib/sqlite.ts";
import { MIGRATIONS } from "./schema.ts";

/** Single values, kept beside the tables. */
export interface Facts {
  /** The last event read from the stream. */
  position: number;
  /** The last cursor that this listener gave out. */
  cursor: number;
  /** Events from before this time are history, not work. */
  historyEndsAt: number;
  /** For `status`. */
  listener: {
    pid: number;
    startedAt: number;
    directory: string;
    /** Each `--repo`, or else `directory`. An older listener does not store it. */
    directories?: string[];
    worker: string;
  };
  /** How the last listener was started, so that `jobs open` can give a job the same settings. */
  started: { flags: Record<string, unknown>; cwd: string };
  /** When a person paused the listener. */
  pausedAt: number;
  /** The id of the last event that the listener made itself. These count down from -1. */
  lastOwnEvent: number;
  lastPullAt: number;
  pullProblem: string;
  /** For `doctor`: events that were damaged here and gone from the stream. */
  setAside: { id: number; subject: string; at: number }[];
  pause: { until: number; reason: string };
}

const REMEDIES: Record<SqliteFault, string> = {
  damaged: "Run papaya-agent listen, which sets it aside and reads the waiting events again.",
  too_new: "Run papaya-agent update",
  unusable: "Check the free space and that the file can be written, then try again.",
};

function identityOf(path: string): string | undefined {
  const file = path === ":memory:" ? undefined : ifExists(() => Deno.statSync(path));
  return file && `${file.dev} ${file.ino}`;
}

export class Database extends Sqlite {
  readonly #path: string;
  readonly #identity: string | undefined;

  constructor(path: string) {
    super(path, {
      migrations: MIGRATIONS,
      explain: (fault, cause) =>
        new UserError(
          fault === "too_new"
            ? `${path} was written by a newer papaya-agent.`
            : `The listener's ledger ${path} cannot be used: ${messageOf(cause)}.`,
          { hint: REMEDIES[fault], code: `ledger_${fault}`, cause },
        ),
    });
    this.#path = path;
    this.#identity = identityOf(path);
  }

  /** SQLite goes on writing to a file that has been deleted, and all of that would be lost. */
  requireOnDisk(): void {
    if (identityOf(this.#path) === this.#identity) return;
    throw new UserError(`The listener's ledger ${this.#path} has been deleted or replaced.`, {
      hint: "Start the listener again, after papaya-agent connect if its whole home is gone.",
      code: "ledger_gone",
    });
  }

  override flush(): void {
    this.requireOnDisk();
    super.flush();
  }

  fact<Name extends keyof Facts>(name: Name): Facts[Name] | undefined {
    const row = this.get<{ value: string }>("SELECT value FROM facts WHERE name = ?", name);
    return row && JSON.parse(row.value);
  }

  setFact<Name extends keyof Facts>(name: Name, value: Facts[Name] | undefined): void {
    if (value === undefined) this.run("DELETE FROM facts WHERE name = ?", name);
    else this.run("REPLACE INTO facts VALUES (?, ?)", name, JSON.stringify(value));
  }
}
