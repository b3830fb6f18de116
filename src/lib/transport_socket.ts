/**
 * One WebSocket, from its opening to its end. Whoever holds it decides when to open the next.
 *
 * @module
 */

import type { Clock } from "./clock.ts";

export interface SocketOptions {
  url: string;
  headers?: Record<string, string>;
  /**
   * How long it may carry nothing before it is closed. That is checked when a request is sent and
   * by `closeIfSilent()`, so an idle socket costs no timer. @default Infinity
   */
  silenceMs?: number;
  onOpen?(): void;
  onText(text: string): void;
}

export type SocketEnd =
  /** By `close()`, or by the transport, which had reason to think it dead. */
  | { by: "us" }
  | { by: "server"; code: number }
  /** `status` is that of a refused handshake. `reason` holds no part of the address's query. */
  | { by: "failure"; reason: string; status: number | undefined };

export interface Socket {
  /** Never rejects. */
  readonly ended: Promise<SocketEnd>;
  isOpen(): boolean;
  /** Whether the socket was open to take it, which is no proof that it arrives. */
  send(text: string): boolean;
  close(): void;
  closeIfSilent(): void;
}

const OPEN_TIMEOUT_MS = 10_000;

export function openSocket(options: SocketOptions, clock: Clock): Socket {
  const { url, headers, silenceMs = Infinity, onOpen, onText } = options;
  const socket = new WebSocket(url, { headers });
  const { promise: ended, resolve } = Promise.withResolvers<SocketEnd>();
  let heardAt = clock.now();
  const end = (how: SocketEnd): void => {
    cancelDeadline();
    socket.onopen =
      socket.onmessage =
      socket.onerror =
      socket.onclose =
        null;
    socket.close();
    resolve(how);
  };
  const fail = (message: string): void => {
    const status = Number(/status code: (\d+)/i.exec(message)?.[1]) || undefined;
    end({ by: "failure", reason: message.replace(/\?\S*/g, ""), status });
  };
  const cancelDeadline = clock.after(OPEN_TIMEOUT_MS, () => fail("no answer"));
  socket.onopen = () => {
    cancelDeadline();
    onOpen?.();
  };
  socket.onmessage = ({ data }) => {
    heardAt = clock.now();
    if (typeof data === "string") onText(data);
  };
  socket.onerror = (event) => fail((event as ErrorEvent).message || "the socket failed");
  socket.onclose = ({ code }) => end({ by: "server", code });
  const isOpen = (): boolean => socket.readyState === WebSocket.OPEN;
  return {
    ended,
    isOpen,
    send(text) {
      if (isOpen()) socket.send(text);
      return isOpen();
    },
    close: () => end({ by: "us" }),
    closeIfSilent() {
      if (clock.now() - heardAt > silenceMs) end({ by: "us" });
    },
  };
}
