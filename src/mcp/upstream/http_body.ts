/**
 * Reads the messages in one answer of a Streamable HTTP server, be it JSON or an event stream.
 *
 * @module
 */

import { createParser } from "eventsource-parser";
import { UserError } from "../../lib/errors.ts";
import { MESSAGE_LIMIT, TOO_LARGE } from "../relay/message.ts";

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

const FIRST_BUFFER_BYTES = 1 << 12;
const LARGEST_BUFFER_BYTES = 1 << 18;

/** Rejects if the connection breaks, or with the code `too_large`. */
export async function readBody(response: Response, reader: BodyReader): Promise<void> {
  const { onText, onChunk, place } = reader;
  const { headers } = response;
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  // The runtime reads a whole body much faster than we can. It drops the length of a compressed one.
  if (!isStream && Number(headers.get("content-length") ?? NaN) <= MESSAGE_LIMIT) {
    await onChunk();
    return onText(await response.text());
  }

  let held = "";
  let heldLength = 0;
  const events = isStream && createParser({
    onEvent({ event = "message", data }) {
      heldLength = 0;
      if (data && event === "message") onText(data);
    },
    onId: (id) => place.lastEventId = id,
    onComment: () => heldLength = 0,
    onRetry: (ms) => place.retryMs = ms,
  });
  // With a buffer of our own, since the runtime would allocate 64 KB for every read.
  const chunks = response.body?.getReader({ mode: "byob" });
  const decoder = new TextDecoder();
  for (let buffer = new ArrayBuffer(FIRST_BUFFER_BYTES); chunks; await onChunk()) {
    const { value, done } = await chunks.read(new Uint8Array(buffer));
    if (done) break;
    const text = decoder.decode(value, { stream: true });
    const filled = value.length === value.buffer.byteLength && value.length < LARGEST_BUFFER_BYTES;
    buffer = filled ? new ArrayBuffer(LARGEST_BUFFER_BYTES) : value.buffer;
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
