/**
 * Keeps a socket to the gateway open for as long as we run.
 *
 * The gateway replays whatever was not acknowledged, so replacing the socket never loses a message.
 *
 * @module
 */

import { failuresAfter, retryAfterMs } from "../../lib/backoff.ts";
import { Alarm, type Clock } from "../../lib/clock.ts";
import { UserError } from "../../lib/errors.ts";
import { systemTransport } from "../../lib/transport.ts";
import type { Diagnostics } from "../diagnostics.ts";
import type { Settings } from "../settings.ts";
import { backOff, StatusError, unreachable } from "./api.ts";
import type { Socket } from "./socket.entry.ts";

export interface ConnectionOptions {
  settings: Pick<Settings, "socketBase" | "socketProxy" | "token">;
  clock: Clock;
  diagnostics: Pick<Diagnostics, "failed" | "recovered">;
  onOpen(): void;
  onFrame(text: string): void;
}

/** One 401 may be a proxy's, or a gateway's that is restarting. */
const REJECTIONS_BELIEVED = 3;

export class Connection {
  state: "connecting" | "connected" | "reconnecting" | "disconnected" | "stopped" = "connecting";
  readonly #options: ConnectionOptions;
  readonly #waiting = new Set<Alarm>();
  #socket: Socket | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  /** Even a rejected token is tried again, since it may be enabled again. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, diagnostics } = this.#options;
    for (let failures = 0, rejections = 0; !signal.aborted;) {
      const startedAt = clock.now();
      const failure = await this.#listen(signal);
      failures = failuresAfter(this.state === "connected" ? clock.now() - startedAt : 0, failures);
      rejections = failure instanceof StatusError && failure.status === 401 ? rejections + 1 : 0;
      const rejected = rejections >= REJECTIONS_BELIEVED;
      this.state = rejected ? "disconnected" : "reconnecting";
      if (!failure) continue;
      diagnostics.failed("socket", rejected ? tokenRejected() : failure);
      await backOff(failure, failures, { clock, signal });
    }
    this.state = "stopped";
  }

  /** Returns why the socket ended, unless we ended it. */
  async #listen(signal: AbortSignal): Promise<Error | undefined> {
    const { socketBase, socketProxy, token } = this.#options.settings;
    const { clock, diagnostics, onOpen, onFrame } = this.#options;
    const { Socket } = await import("./socket.entry.ts");
    if (signal.aborted) return;
    const socket = this.#socket = new Socket({
      url: `${socketBase}/ws/agent?token=${encodeURIComponent(token)}`,
      proxy: socketProxy,
      clock,
      onText: onFrame,
      onOpen: () => {
        this.state = "connected";
        diagnostics.recovered("socket");
        onOpen();
        for (const waiter of this.#waiting) waiter.ring();
      },
    });
    const terminate = (): void => socket.terminate();
    signal.addEventListener("abort", terminate);
    const end = await socket.ended;
    signal.removeEventListener("abort", terminate);
    switch (end.cause) {
      case "closed by us":
        return;
      case "refused": {
        const asked = retryAfterMs(new Headers({ "retry-after": end.retryAfter }), clock.now());
        return new StatusError("the socket", end.status, asked);
      }
      case "failed":
        // What killed an open socket has probably killed the HTTP connections too.
        if (this.state === "connected") systemTransport().reconnect();
        return unreachable(socketBase, end.reason);
    }
  }

  get isOpen(): boolean {
    return this.#socket?.isOpen === true;
  }

  /** Waits up to `ms` for the socket to open, unless there is no hope of that. */
  async waitUntilOpen(ms: number, signal: AbortSignal): Promise<void> {
    if (this.isOpen || this.state === "disconnected") return;
    const opened = new Alarm(this.#options.clock);
    this.#waiting.add(opened);
    await opened.wait(ms, signal);
    this.#waiting.delete(opened);
  }

  /** Sends a frame whose loss does no harm. */
  notify(frame: unknown): void {
    this.#socket?.send(JSON.stringify(frame));
  }

  /** Whether the frame was seen to reach the gateway's end of the socket. */
  async submit(frame: unknown): Promise<boolean> {
    return await this.#socket?.sendConfirmed(JSON.stringify(frame)) ?? false;
  }

  /** Opens a new socket, on which the gateway sends again all that is unacknowledged. */
  requestReplay(): void {
    if (this.isOpen) this.#socket!.close();
  }
}

function tokenRejected(): UserError {
  return new UserError("The gateway rejected the agent's token.", {
    hint: "Copy the token from Pacerelle into PACERELLE_AGENT_TOKEN, and restart this server.",
  });
}
