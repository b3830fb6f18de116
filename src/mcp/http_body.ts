/**
 * Reads the messages in one answer of a Streamable HTTP server, be it JSON or an event stream.
 *
 * @module
 */

import { createParser } from "eventsource-parser";
import { UserError } from "../lib/errors.ts";
import { MESSAGE_LIMIT, TOO_LARGE } from "./message.ts";

/** Where a stream got to, for taking it up again. */
export interface StreamPlace {
  lastEventId?: string;
  /** How long the server wants us to wait before we do. */
  retryMs?: number;
}

export interface BodyReader {
  onText(text: string): void;
  /** Awaited after each chunk. */
  onChunk(): Promise<void> | undefined;
  place: StreamPlace;
}

/** Rejects if the connection breaks, or with the code `too_large`. */
export async function readBody(response: Response, reader: BodyReader): Promise<void> {
  const { onText, onChunk, place } = reader;
  let held = "";
  let heldLength = 0;
  const events = response.headers.get("content-type")?.startsWith("text/event-stream") &&
    createParser({
      onEvent({ id, event = "message", data }) {
        heldLength = 0;
        if (id) place.lastEventId = id;
        if (data && event === "message") onText(data);
      },
      onComment: () => heldLength = 0,
      onRetry: (ms) => place.retryMs = ms,
    });

  const chunks = response.body?.getReader();
  const decoder = new TextDecoder();
  for (let read; chunks && !(read = await chunks.read()).done; await onChunk()) {
    const text = decoder.decode(read.value, { stream: true });
    if ((heldLength += text.length) > MESSAGE_LIMIT) {
      await chunks.cancel();
      throw new UserError(`Papaya's answer is ${TOO_LARGE}.`, {
        hint: "Ask for less at a time.",
        code: "too_large",
      });
    }
    if (events) events.feed(text);
    else held += text;
  }
  if (held) onText(held);
}
