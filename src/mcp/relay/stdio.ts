/**
 * The host's end of the pass-through: one message per line, in and out.
 *
 * Lines go out whole and in order. Whoever produces them waits for `room()`, so a host that reads
 * slowly slows the server down instead of filling our memory.
 *
 * @module
 */

import { LineSplitter } from "../../lib/lines.ts";
import { idAtEitherEnd, MESSAGE_LIMIT } from "./message.ts";

const CONGESTED_AT = 1 << 20;
const READ_BYTES = 1 << 16;
const WRITE_BYTES = 1 << 18;
/** Enough of either end of a line to hold its id. */
const END_LENGTH = 1000;

export class HostOutput {
  /** Resolves if the host stops listening. */
  readonly broken: Promise<void>;
  readonly #break: () => void;
  readonly #encoder = new TextEncoder();
  /** Used over and over: fresh memory for a large line costs more than encoding it. */
  readonly #buffer = new Uint8Array(WRITE_BYTES);
  #failed = false;
  #queued: string[] = [];
  #unwritten = 0;
  #writing: Promise<void> | undefined;

  constructor() {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.broken = promise;
    this.#break = () => {
      this.#failed = true;
      resolve();
    };
  }

  send(text: string): void {
    this.#queued.push(text, "\n");
    this.#unwritten += text.length + 1;
    this.#writing ??= this.#writeQueued().catch(this.#break);
  }

  /** Something to wait for, if too much is still unwritten. */
  room(): Promise<void> | undefined {
    return this.#unwritten > CONGESTED_AT ? this.#writing : undefined;
  }

  /** Waits for what has been sent so far, and says whether it was written. */
  async flushed(): Promise<boolean> {
    await this.#writing;
    return !this.#failed;
  }

  async #writeQueued(): Promise<void> {
    // Lets answers that arrived together share a write, since each write has to wake a thread.
    await undefined;
    while (this.#queued.length) {
      const texts = this.#queued;
      this.#queued = [];
      let filled = 0;
      for (const text of texts) {
        for (let start = 0; start < text.length;) {
          // Longer than the buffer, so that the encoder, which keeps a character whole, makes the cut.
          const part = text.slice(start, start + WRITE_BYTES + 1);
          const { read, written } = this.#encoder.encodeInto(part, this.#buffer.subarray(filled));
          filled += written;
          start += read;
          if (start === text.length) break;
          await this.#write(filled);
          filled = 0;
        }
        this.#unwritten -= text.length;
      }
      await this.#write(filled);
    }
    this.#writing = undefined;
  }

  async #write(count: number): Promise<void> {
    for (let sent = 0; sent < count;) {
      sent += await Deno.stdout.write(this.#buffer.subarray(sent, count));
    }
  }
}

export interface HostInput {
  onLine(line: string): void;
  /** A line past the limit, which has been dropped. */
  onOversize(id: string | undefined): void;
  /** Awaited between reads. */
  room(): Promise<void> | undefined;
}

/** Resolves when the host closes our input. */
export async function readHost({ onLine, onOversize, room }: HostInput): Promise<void> {
  const buffer = new Uint8Array(READ_BYTES);
  const decoder = new TextDecoder();
  let [earlier, chunk] = ["", ""];
  const lines = new LineSplitter(MESSAGE_LIMIT, (line, cut) => {
    if (!cut) return /\S/.test(line) ? onLine(line) : undefined;
    // A line this long began in an earlier chunk, so it ends at this one's first break.
    const end = (earlier + chunk.split("\n", 1)[0]).slice(-END_LENGTH);
    onOversize(idAtEitherEnd(line.slice(0, END_LENGTH), end));
  });
  for (let count; (count = await Deno.stdin.read(buffer)) !== null; await room()) {
    earlier = (earlier + chunk.slice(-END_LENGTH)).slice(-END_LENGTH);
    chunk = decoder.decode(buffer.subarray(0, count), { stream: true });
    lines.push(chunk);
  }
  lines.end();
}
