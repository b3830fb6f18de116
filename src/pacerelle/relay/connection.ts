/**
 * The socket to the gateway, kept open for as long as we run.
 *
 * The gateway replays whatever was not acknowledged, so replacing the socket never loses a message.
 * It has no heartbeat and we cannot ping, so one that may be dead is replaced on suspicion.
 *
 * @module
 */

import { backoffMs } from "../../lib/backoff.ts";
import { Alarm, type Clock, sleep } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import type { Settings } from "../settings.ts";
import { gatewayRefused, gatewayUnreachable } from "./api.ts";

export type ConnectionState =
  | "connecting"
  | "connected"
  | "reconnecting"
  | "disconnected"
  | "stopped";

export interface ConnectionOptions {
  settings: Pick<Settings, "socketBase" | "token">;
  clock: Clock;
  /** Runs before each attempt. If it throws, the attempt has failed. */
  prepare(): Promise<void>;
  onFrame(text: string): void;
  onFailure(error: unknown): void;
}

const CHECK_MS = 10_000;
/** A check that comes this late means that the machine slept. */
const SLEPT_MS = 3 * CHECK_MS;
const SILENCE_MS = 300_000;
const FLUSH_MS = 30_000;

export class Connection {
  state: ConnectionState = "connecting";
  readonly #options: ConnectionOptions;
  readonly #waiting = new Set<Alarm>();
  #socket: WebSocket | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, prepare, onFailure } = this.#options;
    for (let failures = 0; !signal.aborted;) {
      const startedAt = clock.now();
      const wasOpen = (): boolean => this.state === "connected";
      try {
        await prepare();
        await this.#listen(signal);
        this.state = "reconnecting";
        failures = 0;
      } catch (error) {
        if (signal.aborted) break;
        failures = wasOpen() && clock.now() - startedAt > CHECK_MS ? 1 : failures + 1;
        this.state = isUserError(error, "token_rejected") ? "disconnected" : "reconnecting";
        onFailure(error);
        await sleep(clock, backoffMs(failures, { firstMs: 500, random: clock.random }), signal);
      }
    }
    this.state = "stopped";
  }

  /** Returns when we give the socket up, and throws when it fails. */
  async #listen(signal: AbortSignal): Promise<void> {
    const { settings: { socketBase, token }, clock, onFrame } = this.#options;
    const socket = new WebSocket(`${socketBase}/ws/agent?token=${encodeURIComponent(token)}`);
    const ended = new Alarm(clock);
    let failure: Error | undefined;
    let heardAt = clock.now();
    const fail = (reason: string): void => {
      const status = /status code: (\d+)/i.exec(reason)?.[1];
      failure ??= status
        ? gatewayRefused("the socket", Number(status))
        : gatewayUnreachable(socketBase, reason.replace(/token=\S*/g, ""));
      ended.ring();
    };
    socket.onopen = () => {
      this.#socket = socket;
      this.state = "connected";
      for (const waiter of this.#waiting) waiter.ring();
    };
    socket.onmessage = ({ data }) => {
      heardAt = clock.now();
      if (typeof data === "string") onFrame(data);
    };
    socket.onerror = (event) => fail((event as ErrorEvent).message);
    socket.onclose = ({ code }) => fail(`the socket closed with code ${code}`);

    try {
      while (true) {
        const checkedAt = clock.now();
        await ended.wait(CHECK_MS, signal);
        if (signal.aborted) return;
        if (socket.readyState === WebSocket.CONNECTING) fail("no answer");
        if (failure) throw failure;
        if (clock.now() - checkedAt > SLEPT_MS || clock.now() - heardAt > SILENCE_MS) return;
      }
    } finally {
      this.#socket = undefined;
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    }
  }

  get isOpen(): boolean {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  /** Whether the socket is open, or opens within `ms`. */
  async opens(ms: number, signal: AbortSignal): Promise<boolean> {
    if (this.isOpen || this.state === "disconnected") return this.isOpen;
    const opened = new Alarm(this.#options.clock);
    this.#waiting.add(opened);
    await opened.wait(ms, signal);
    this.#waiting.delete(opened);
    return this.isOpen;
  }

  /** Sends a frame whose loss does no harm. */
  notify(frame: unknown): void {
    if (this.isOpen) this.#socket!.send(JSON.stringify(frame));
  }

  /** Whether the frame left on a socket that stayed open. The gateway confirms nothing. */
  async submit(frame: unknown): Promise<boolean> {
    const { clock } = this.#options;
    const socket = this.#socket;
    const deadline = clock.now() + FLUSH_MS;
    this.notify(frame);
    while (socket?.readyState === WebSocket.OPEN && clock.now() < deadline) {
      if (socket.bufferedAmount === 0) return true;
      await sleep(clock, 1);
    }
    return false;
  }
}
