/**
 * The replies that we have sent. One that may not have arrived stays until someone dismisses it.
 *
 * @module
 */

import type { Inbox } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import { timestamp } from "../lib/clock.ts";
import { toolError } from "./errors.ts";
import type { Outgoing } from "./messages.ts";

export interface LoggedReply {
  reply: Outgoing;
  /** The last message received before it, which places it in the history. */
  after: number;
}

type Store = Pick<Inbox<unknown>, "records" | "transaction" | "lastSequence">;

const SETTLED_KEPT = 50;
const MOST_UNCERTAIN = 100;

export class ReplyLog {
  readonly #inbox: Store;
  readonly #settled: Records<LoggedReply>;
  readonly #uncertain: Records<LoggedReply>;

  /** Whatever was still being sent belonged to a process that has died. */
  constructor(inbox: Store) {
    this.#inbox = inbox;
    this.#settled = inbox.records("replies");
    this.#uncertain = inbox.records("uncertain replies");
    for (const reply of this.uncertain()) {
      if (reply.delivery_status === "sending") {
        this.finish({ ...reply, delivery_status: "unknown" });
      }
    }
  }

  begin(reply: Outgoing): void {
    if (this.#uncertain.count() >= MOST_UNCERTAIN) {
      throw toolError(
        `Nothing was sent: ${MOST_UNCERTAIN} earlier sends are still uncertain.`,
        "Check those in get_status, and call dismiss_send for each.",
      );
    }
    this.#uncertain.set(reply.local_id, { reply, after: this.#inbox.lastSequence() });
  }

  finish(reply: Outgoing): void {
    const id = reply.local_id;
    const logged = { after: 0, ...this.#uncertain.get(id), reply };
    if (reply.delivery_status !== "submitted" && !reply.dismissed_at) {
      return this.#uncertain.set(id, logged);
    }
    this.#inbox.transaction(() => {
      this.#uncertain.delete(id);
      this.#settled.set(id, logged);
      this.#settled.keepNewest(SETTLED_KEPT);
    });
  }

  /** Doing it twice changes nothing. */
  dismiss(id: string, now: number): void {
    const reply = this.get(id);
    if (reply?.dismissed_at) return;
    if (reply?.delivery_status === "unknown") {
      return this.finish({ ...reply, dismissed_at: timestamp(now) });
    }
    throw toolError(
      `${JSON.stringify(id)} is not a send whose delivery is unknown.`,
      "Use the local_id of such a send, from uncertain_sends in get_status.",
    );
  }

  get(id: string): Outgoing | undefined {
    return (this.#uncertain.get(id) ?? this.#settled.get(id))?.reply;
  }

  uncertain(): Outgoing[] {
    return this.#uncertain.values().map(({ reply }) => reply);
  }

  /** Oldest first. */
  all(): LoggedReply[] {
    const timeOf = ({ reply }: LoggedReply): number => Date.parse(reply.recorded_at);
    return [...this.#settled.values(), ...this.#uncertain.values()]
      .sort((a, b) => a.after - b.after || timeOf(a) - timeOf(b));
  }
}
