/**
 * A request whose answer is read whole, within a deadline and a size.
 *
 * @module
 */

import { type Clock, systemClock } from "./clock.ts";
import { UserError } from "./errors.ts";
import {
  type AnswerReader,
  systemTransport,
  type Transport,
  type TransportRequest,
} from "./transport.ts";

export interface TextRequest extends TransportRequest {
  /** For the whole exchange. */
  readonly timeoutMs: number;
  /** A longer answer rejects with the code `too_large`. @default 32 MB */
  readonly mostBytes?: number;
  /** Reads the body in another way than whole. */
  readonly read?: AnswerReader<string>;
}

export interface TextAnswer {
  /** Its body has been read. */
  readonly response: Response;
  readonly text: string;
}

const MOST_ANSWER_BYTES = 32_000_000;
/** Up to this size the runtime reads a body for us, which spares a hook the loading of streams. */
const SMALL_BYTES = 1 << 16;

interface Dependencies {
  transport?: Transport;
  clock?: Clock;
}

/** A GET counts as repeatable. Rejects as `Transport.send` does. */
export function requestText(request: TextRequest, given: Dependencies = {}): Promise<TextAnswer> {
  const { mostBytes = MOST_ANSWER_BYTES } = request;
  const read = request.read ?? ((response, heard) => readText(response, mostBytes, heard));
  return sendWithin(request, given, async (response, heard) => ({
    response,
    text: await read(response, heard),
  }));
}

/** Like `requestText`, for a body that need not be text. */
export function requestBytes(
  request: Omit<TextRequest, "read">,
): Promise<{ response: Response; bytes: Uint8Array<ArrayBuffer> }> {
  const { mostBytes = MOST_ANSWER_BYTES } = request;
  return sendWithin(request, {}, async (response, heard) => {
    const chunks = await Array.fromAsync(boundedChunks(response, mostBytes, heard));
    return { response, bytes: await new Blob(chunks).bytes() };
  });
}

async function sendWithin<Answer>(
  request: TextRequest,
  { transport = systemTransport(), clock = systemClock }: Dependencies,
  read: AnswerReader<Answer>,
): Promise<Answer> {
  const { method, signal, timeoutMs } = request;
  signal?.throwIfAborted();
  const attempt = new AbortController();
  const abort = (): void => attempt.abort(signal!.reason);
  const cancelDeadline = clock.after(timeoutMs, () => {
    attempt.abort(new Error(`no answer in ${Math.ceil(timeoutMs / 1000)} s`));
    transport.reconnect();
  });
  signal?.addEventListener("abort", abort);
  try {
    return await transport.send(
      { repeatable: method === "GET", ...request, signal: attempt.signal },
      read,
    );
  } catch (error) {
    throw attempt.signal.aborted ? attempt.signal.reason : error;
  } finally {
    cancelDeadline();
    signal?.removeEventListener("abort", abort);
  }
}

/** Rejects with the code `too_large` as soon as the body is known to pass `mostBytes`. */
export async function readText(
  response: Response,
  mostBytes: number,
  heard?: () => void,
): Promise<string> {
  if (declaredBytes(response) <= Math.min(SMALL_BYTES, mostBytes)) return await response.text();
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of boundedChunks(response, mostBytes, heard)) {
    text += decoder.decode(chunk, { stream: true });
  }
  return text + decoder.decode();
}

/** `NaN` if unknown. The runtime drops the length of a compressed body. */
function declaredBytes(response: Response): number {
  return Number(response.headers.get("content-length") ?? NaN);
}

async function* boundedChunks(
  response: Response,
  mostBytes: number,
  heard?: () => void,
): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  const declared = declaredBytes(response);
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    heard?.();
    if ((bytes += chunk.length) > mostBytes || declared > mostBytes) {
      throw new UserError(`The answer is larger than the limit of ${mostBytes / 1e6} MB.`, {
        hint: "Ask for less at a time.",
        code: "too_large",
      });
    }
    yield chunk;
  }
}
