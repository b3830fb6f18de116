/**
 * A pipe for a child's output, of which we hold the writing end too.
 *
 * Deno panics if a pipe's last writer leaves just as a read is being set up (tokio-rs/mio#1819),
 * and a program that prints and exits often does that. Our own close cannot fall in that moment.
 *
 * @module
 */

import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createServer } from "node:net";
import { Readable } from "node:stream";

export interface OutputPipe extends Disposable {
  /** The writing end, for the child. */
  readonly fd: number;
  /** Ends once the pipe is disposed of and the child's tree has gone. */
  readonly readable: ReadableStream<Uint8Array>;
}

export async function openOutputPipe(): Promise<OutputPipe> {
  // By default other accounts cannot write to a named pipe, and we send nothing that they could read.
  const name = `\\\\.\\pipe\\papaya-agent-${crypto.randomUUID()}`;
  const server = createServer().listen(name);
  try {
    await once(server, "listening");
    const fd = openSync(name, "r+");
    const [socket] = await once(server, "connection");
    return {
      fd,
      readable: Readable.toWeb(socket) as ReadableStream<Uint8Array>,
      [Symbol.dispose]: () => closeSync(fd),
    };
  } finally {
    server.close();
  }
}
