/**
 * Reads the messages in one answer of a Streamable HTTP server, be it JSON or an event stream.
 *
 * @module
 */

import { createParser } from "eventsource-parser";
import { UserError } from "../../lib/errors.ts";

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

/** A host built on the MCP SDK hangs up on a line of 10 MiB, and loses all our tools. */
const MOST_BYTES = 10_400_000;
const LONGEST_RETRY_MS = 60_000;
const FIRST_BUFFER_BYTES = 1 << 12;
const LARGEST_BUFFER_BYTES = 1 << 18;

/** Rejects if the connection breaks, or with the code `too_large`. */
export async function readBody(response: Response, reader: BodyReader): Promise<void> {
  const { onText, onChunk, place } = reader;
  const { headers } = response;
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  // The runtime reads a whole body much faster than we can. It drops the length of a compressed one.
  if (!isStream && Number(headers.get("content-length") ?? NaN) <= MOST_BYTES) {
    await onChunk();
    return onText(await response.text());
  }

  let held = "";
  let heldBytes = 0;
  const events = isStream && createParser({
    onEvent({ event = "message", data }) {
      // Exact only for what may be too large, since counting bytes takes a copy.
      if (data.length * 3 > MOST_BYTES && new Blob([data]).size > MOST_BYTES) throw tooLarge();
      if (data && event === "message") onText(data);
    },
    onId: (id) => place.lastEventId = id,
    onRetry: (ms) => place.retryMs = Math.min(ms, LONGEST_RETRY_MS),
    onError({ type }) {
      if (type === "max-buffer-size-exceeded") throw tooLarge();
    },
    maxBufferSize: MOST_BYTES,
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
    if (events) events.feed(text);
    else if ((heldBytes += value.length) > MOST_BYTES) throw tooLarge();
    else held += text;
  }
  if (held) onText(held);
}

function tooLarge(): UserError {
  return new UserError("Papaya's answer is larger than the pass-through's limit of 10 MB.", {
    hint: "Ask for less at a time.",
    code: "too_large",
  });
}
