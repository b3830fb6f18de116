/**
 * What the listener sends to Papaya by itself. Posts are stored as JSON in the ledger, so a change
 * to these shapes needs a migration.
 *
 * @module
 */

import type { Destination } from "../../papaya/destination.ts";
import type { Completion } from "../../papaya/jobs_api.ts";
import type { Milestone, ReplyKind } from "../../papaya/reports_api.ts";

/** A comment, or a message in a thread or a DM. */
export interface Reply {
  type: "reply";
  destination: Exclude<Destination, { to: "task" }>;
  text: string;
  kind?: ReplyKind;
  /** The instruction that it answers. It is not sent once that is closed. */
  instruction?: string;
}

export type Post =
  | Reply
  /** Made only from one of `from`, so that what a person or the model chose stands. */
  | { type: "status"; itemId: string; from: string[]; to: string }
  | { type: "milestone"; taskId: string; milestone: Milestone; text: string }
  | {
    type: "result";
    instruction: string;
    status: "done" | "failed";
    text: string;
    /** Where the same words go as a reply. The rules for that place hold here too. */
    destination?: Destination;
  }
  /** Papaya shows one message a day for each `key`. */
  | { type: "owner"; text: string; key: string }
  /** A dispatched job's result. */
  | { type: "completion"; jobId: string; completion: Completion };

/** Stored before a reply is sent, since a reply that is sent twice shows twice. */
export interface Try {
  at: number;
  /** The posts there that already had these words. Absent if the place cannot be read. */
  earlier?: string[];
}
