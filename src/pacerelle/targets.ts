/**
 * Where a reply goes. One that could reach the wrong person is rejected rather than guessed.
 *
 * @module
 */

import type { Inbox, Item } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import { toolError } from "./errors.ts";
import { groupTarget, type Incoming, type PeerKey } from "./messages.ts";

export interface TargetRequest {
  sourceMessageId?: string;
  replyToMessageId?: string;
  conversationId?: string;
  to?: string;
}

export interface Target {
  conversation: string;
  /** A user, or the group. */
  to: string;
  device?: string;
  /** Whether an encrypted message has ever come from there. */
  wasEncrypted: boolean;
  sourceId?: string;
  replyTo?: string;
  /** The unverified key that may read the reply, because the caller named its message. */
  allowedKey?: PeerKey;
}

type Destination = Pick<Target, "conversation" | "to" | "device" | "wasEncrypted">;

const USE_SOURCE = "Give the sourceMessageId of the request that you are answering.";

/** The message with this id, which a tool was given as `argument`. */
export function requireMessage(
  inbox: Inbox<Incoming>,
  argument: string,
  id: string,
): Item<Incoming> {
  const item = inbox.get(id);
  if (item) return item;
  throw toolError(
    `${argument} ${JSON.stringify(id)} is not a message that this inbox holds.`,
    "Use an id from wait_for_messages or get_history.",
  );
}

export class Targets {
  readonly #inbox: Inbox<Incoming>;
  /** Everywhere that has written to us, with the trusted device last seen there. */
  readonly #destinations: Records<Destination>;

  constructor(inbox: Inbox<Incoming>) {
    this.#inbox = inbox;
    this.#destinations = inbox.records("places", { cached: true });
  }

  note({ conversation_id: conversation, reply_target: to, ...message }: Incoming): void {
    const name = JSON.stringify([conversation, to]);
    const known = this.#destinations.get(name);
    const direct = to !== groupTarget(conversation);
    const seen = known && message.unverified_key ? undefined : message.from_device_id;
    const device = direct ? seen ?? known?.device : undefined;
    const wasEncrypted = message.encrypted || known?.wasEncrypted === true;
    if (known && known.device === device && known.wasEncrypted === wasEncrypted) return;
    this.#destinations.set(name, { conversation, to, device, wasEncrypted });
  }

  resolve(request: TargetRequest): Target {
    const { replyToMessageId: quoted, conversationId, to } = request;
    const quotedItem = quoted === undefined ? undefined : this.#inbox.get(quoted);
    const sourceId = request.sourceMessageId ?? quotedItem?.id;
    if (sourceId === undefined) {
      return { ...this.#onlyDestination(conversationId, to), replyTo: quoted };
    }

    const source = requireMessage(this.#inbox, "sourceMessageId", sourceId).body;
    const origin = this.#destination(source.conversation_id, source.reply_target);
    const conversations = [conversationId, quotedItem?.topic];
    if (
      conversations.some((each) => each && each !== origin.conversation) ||
      to && to !== origin.to
    ) {
      throw toolError(
        `That target conflicts with the source, which is ${origin.to} in ${origin.conversation}.`,
        "Give sourceMessageId alone.",
      );
    }
    const direct = origin.to !== groupTarget(origin.conversation);
    const lastSeen = source.unverified_key ? undefined : origin.device;
    return {
      ...origin,
      device: direct ? source.from_device_id ?? lastSeen : undefined,
      wasEncrypted: origin.wasEncrypted || source.encrypted,
      sourceId,
      replyTo: quoted ?? sourceId,
      allowedKey: request.sourceMessageId === undefined ? undefined : source.unverified_key,
    };
  }

  #destination(conversation: string, to: string): Destination {
    if (to.startsWith(groupTarget("")) && to !== groupTarget(conversation)) {
      throw toolError(`${to} is not the group of the conversation ${conversation}.`, USE_SOURCE);
    }
    return this.#destinations.get(JSON.stringify([conversation, to])) ??
      { conversation, to, wasEncrypted: false };
  }

  #onlyDestination(conversation: string | undefined, to: string | undefined): Destination {
    if (conversation && to) return this.#destination(conversation, to);
    const [only, another] = this.#destinations.values().filter((each) =>
      (!conversation || each.conversation === conversation) && (!to || each.to === to)
    );
    if (!only) throw toolError("No message has come from such a conversation.", USE_SOURCE);
    if (another) throw toolError("The target is ambiguous: more than one has written.", USE_SOURCE);
    return only;
  }
}
