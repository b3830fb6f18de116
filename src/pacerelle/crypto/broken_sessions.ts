/**
 * Sessions whose two ends no longer agree, as after a backup is restored. A reply on one would
 * leave and never be read, so it is refused until a message from that device decrypts.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import { addressName, type Peer } from "../messages.ts";
import { digest } from "./bytes.ts";

interface BrokenSession {
  peer: string;
  conversation_id: string;
  device_id?: string;
  reason: string;
}

const REASONS = {
  restored: "The store is an older copy, so this session may be behind.",
  undecryptable: "A message on this session could not be decrypted.",
};

export const REPAIR_HINT = "Ask them to write again. If that message is refused too, ask them " +
  "to start a new conversation with the agent.";

const KEPT = 10_000;

export class BrokenSessions {
  readonly #inbox: Pick<Inbox<unknown>, "transaction">;
  readonly #broken: Records<BrokenSession>;
  /** The gateway replays a refused frame for ever, and it says nothing about a later session. */
  readonly #seenPayloads: Records<true>;

  constructor(inbox: Pick<Inbox<unknown>, "records" | "transaction">) {
    this.#inbox = inbox;
    this.#broken = inbox.records("broken sessions", { cached: true });
    this.#seenPayloads = inbox.records("undecryptable payloads");
  }

  noteRestored(peer: Peer): void {
    this.#mark(peer, REASONS.restored);
  }

  noteUndecryptable(peer: Peer, payload: Uint8Array): void {
    const name = digest(payload);
    if (this.#seenPayloads.get(name)) return;
    this.#inbox.transaction(() => {
      this.#seenPayloads.set(name, true);
      this.#mark(peer, REASONS.undecryptable);
      for (const records of [this.#seenPayloads, this.#broken]) records.keepNewest(KEPT);
    });
  }

  #mark(peer: Peer, reason: string): void {
    const { user, conversation: conversation_id, device: device_id } = peer;
    this.#broken.set(addressName(peer), { peer: user, conversation_id, device_id, reason });
  }

  get(peer: Peer): BrokenSession | undefined {
    return this.#broken.get(addressName(peer));
  }

  noteWorking(peer: Peer): void {
    if (this.get(peer)) this.#broken.delete(addressName(peer));
  }

  /** Oldest first. */
  list(): BrokenSession[] {
    return this.#broken.values();
  }
}
