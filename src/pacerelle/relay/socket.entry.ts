/**
 * One WebSocket that proves it is alive.
 *
 * The gateway confirms no message, but frames arrive in order, so the pong to a ping shows that all
 * before it arrived. Deno's own WebSocket cannot ping, hence `ws`. This is a bundle of its own, as
 * the modules under `ws` would delay our first answer to the host.
 *
 * @module
 */

import type { IncomingMessage } from "node:http";
import { Agent } from "node:https";
// @ts-types="@types/ws"
import WebSocket from "ws";
import type { Clock } from "../../lib/clock.ts";

export interface SocketOptions {
  url: string;
  proxy: string | undefined;
  clock: Clock;
  onOpen(): void;
  onText(text: string): void;
}

export type SocketEnd =
  | { cause: "closed by us" }
  | { cause: "refused"; status: number; retryAfter: string }
  | { cause: "failed"; reason: string };

interface Ping {
  number: number;
  sentAt: number;
  /** Time for what was written before it to cross a slow link. */
  allowanceMs: number;
  settle(answered: boolean): void;
}

const CHECK_MS = 1000;
const IDLE_MS = 15_000;
const ANSWER_MS = 10_000;
const SLOWEST_BYTES_PER_MS = 32;

export class Socket {
  /** Never rejects. */
  readonly ended: Promise<SocketEnd>;
  readonly #clock: Clock;
  readonly #socket: WebSocket;
  readonly #end: (how: SocketEnd) => void;
  /** Those not yet answered, oldest first. */
  readonly #pings: Ping[] = [];
  #pingsSent = 0;
  #heardAt: number;
  #cancelCheck: () => void;

  constructor({ url, proxy, clock, onOpen, onText }: SocketOptions) {
    this.#clock = clock;
    this.#heardAt = clock.now();
    const proxyEnv = { HTTPS_PROXY: proxy, NO_PROXY: Deno.env.get("NO_PROXY") };
    const socket = this.#socket = new WebSocket(url, {
      perMessageDeflate: false,
      agent: proxy ? new Agent({ proxyEnv }) : undefined,
    });
    const { promise, resolve } = Promise.withResolvers<SocketEnd>();
    this.ended = promise;
    this.#end = (how) => {
      resolve(how);
      this.#cancelCheck();
      socket.removeAllListeners("message").terminate();
      for (const ping of this.#pings.splice(0)) ping.settle(false);
    };
    this.#cancelCheck = clock.after(CHECK_MS, () => this.#check());

    socket.on("upgrade", (response: IncomingMessage) => {
      // A pong waits behind a long frame, so any byte is a sign of life.
      socket.once("open", () => response.socket.on("data", () => this.#heardAt = clock.now()));
    });
    socket.on("open", onOpen);
    socket.on("message", (data, isBinary) => isBinary || onText(data.toString()));
    socket.on("pong", (data) => {
      // A peer may answer only the latest of several pings.
      const latest = this.#pings.findIndex(({ number }) => String(number) === data.toString());
      for (const ping of this.#pings.splice(0, latest + 1)) ping.settle(true);
    });
    socket.on("unexpected-response", (_, { statusCode = 0, headers }) => {
      this.#end({ cause: "refused", status: statusCode, retryAfter: headers["retry-after"] ?? "" });
    });
    socket.on("error", ({ message }) => this.#fail(message.replace(/token=\S*/g, "")));
    socket.on("close", (code) => this.#fail(`the socket closed with code ${code}`));
  }

  get isOpen(): boolean {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  /** Sends a frame whose loss does no harm. */
  send(text: string): void {
    if (this.isOpen) this.#socket.send(text);
  }

  /** Whether the other end was seen to receive it. */
  sendConfirmed(text: string): Promise<boolean> {
    this.send(text);
    return this.#ping(text.length / SLOWEST_BYTES_PER_MS);
  }

  /** Lets what is on its way arrive first. */
  async close(): Promise<void> {
    await this.#ping(0);
    this.terminate();
  }

  terminate(): void {
    this.#end({ cause: "closed by us" });
  }

  #fail(reason: string): void {
    this.#end({ cause: "failed", reason });
  }

  #ping(allowanceMs: number): Promise<boolean> {
    if (!this.isOpen) return Promise.resolve(false);
    const number = ++this.#pingsSent;
    this.#socket.ping(String(number));
    return new Promise((settle) => {
      this.#pings.push({ number, sentAt: this.#clock.now(), allowanceMs, settle });
    });
  }

  /** It goes by the wall clock, so a machine that has slept is probed at once. */
  #check(): void {
    this.#cancelCheck = this.#clock.after(CHECK_MS, () => this.#check());
    const now = this.#clock.now();
    const silentMs = Math.abs(now - this.#heardAt);
    const [ping] = this.#pings;
    if (!this.isOpen) {
      if (silentMs > ANSWER_MS) this.#fail("no answer");
    } else if (ping) {
      const waitedMs = Math.min(silentMs, Math.abs(now - ping.sentAt));
      if (waitedMs > ANSWER_MS + ping.allowanceMs) this.#fail("it stopped answering pings");
    } else if (silentMs > IDLE_MS) this.#ping(0);
  }
}
