/**
 * Where a reply goes. One that could reach the wrong person is rejected rather than guessed.
 *
 * @module
 */

import type { Inbox } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import { groupTarget, type Incoming } from "./messages.ts";
import { rejected } from "./refusal.ts";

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
}

type Place = Pick<Target, "conversation" | "to" | "device" | "wasEncrypted">;

const USE_SOURCE = "Give the sourceMessageId of the request that you are answering.";

/** The message with this id, which a tool was given as `argument`. */
export function requireMessage(inbox: Inbox<Incoming>, argument: string, id: string): Incoming {
  const item = inbox.get(id);
  if (item) return item.body;
  throw rejected(
    `${argument} ${JSON.stringify(id)} is not a message that this inbox holds.`,
    "Use an id from wait_for_messages or get_history.",
  );
}

export class Targets {
  readonly #inbox: Inbox<Incoming>;
  /** Everywhere that has written to us, with the device last seen there. */
  readonly #places: Records<Place>;

  constructor(inbox: Inbox<Incoming>) {
    this.#inbox = inbox;
    this.#places = inbox.records("places");
  }

  note({ conversation_id: conversation, reply_target: to, ...message }: Incoming): void {
    const name = JSON.stringify([conversation, to]);
    const known = this.#places.get(name);
    const direct = to !== groupTarget(conversation);
    const device = direct ? message.from_device_id ?? known?.device : undefined;
    const wasEncrypted = message.encrypted || known?.wasEncrypted === true;
    if (known && known.device === device && known.wasEncrypted === wasEncrypted) return;
    this.#places.set(name, { conversation, to, device, wasEncrypted });
  }

  resolve(request: TargetRequest): Target {
    const { replyToMessageId: quoted, conversationId, to } = request;
    const quotesKnown = quoted !== undefined && this.#inbox.get(quoted) !== undefined;
    const sourceId = request.sourceMessageId ?? (quotesKnown ? quoted : undefined);
    if (sourceId === undefined) return { ...this.#onlyPlace(conversationId, to), replyTo: quoted };

    const source = requireMessage(this.#inbox, "sourceMessageId", sourceId);
    const place = this.#place(source.conversation_id, source.reply_target);
    const conversations = [conversationId, quotesKnown && this.#inbox.get(quoted)!.topic];
    if (
      conversations.some((each) => each && each !== place.conversation) || to && to !== place.to
    ) {
      throw rejected(
        `That target conflicts with the source, which is ${place.to} in ${place.conversation}.`,
        "Give sourceMessageId alone.",
      );
    }
    const direct = place.to !== groupTarget(place.conversation);
    const device = direct ? source.from_device_id ?? place.device : undefined;
    return { ...place, device, sourceId, replyTo: quoted ?? sourceId };
  }

  #place(conversation: string, to: string): Place {
    if (to.startsWith(groupTarget("")) && to !== groupTarget(conversation)) {
      throw rejected(`${to} is not the group of the conversation ${conversation}.`, USE_SOURCE);
    }
    return this.#places.get(JSON.stringify([conversation, to])) ??
      { conversation, to, wasEncrypted: false };
  }

  #onlyPlace(conversation: string | undefined, to: string | undefined): Place {
    if (conversation && to) return this.#place(conversation, to);
    const [only, another] = this.#places.values().filter((place) =>
      (!conversation || place.conversation === conversation) && (!to || place.to === to)
    );
    if (!only) throw rejected("No message has come from such a conversation.", USE_SOURCE);
    if (another) throw rejected("The target is ambiguous: more than one has written.", USE_SOURCE);
    return only;
  }
}
