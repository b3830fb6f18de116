/**
 * The socket on which Papaya says that there is something to fetch.
 *
 * It only saves waiting: whoever listens must also poll, and catch up each time it opens.
 *
 * @module
 */

import { backoffMs, failuresAfter } from "../lib/backoff.ts";
import { type Clock, sleep } from "../lib/clock.ts";
import { tryParse } from "../lib/json.ts";
import { systemTransport } from "../lib/transport.ts";
import type { SocketEnd } from "../lib/transport_socket.ts";
import type { Credentials } from "./credentials.ts";
import { textAt } from "./events.ts";

export interface DoorbellOptions {
  /** From `socketBaseUrl()`. */
  socketBase: string;
  apiUrl: string;
  credentials: Credentials;
  clock: Clock;
  onOpen?(): void;
  /** Also after a socket that never opened. */
  onClose?(): void;
  onEvents?(): void;
  onJob?(jobId: string): void;
  /** The socket refused the token. That is no proof: a request confirms it, or does not. */
  onRejected?(): void;
}

const SOCKET_PATH = "/agent-client/ws";
const TOKEN_REJECTED = 4001;
/** Papaya pings, at an interval that it does not state. */
const SILENCE_MS = 120_000;
/** How far a ring may be from the pull that finds its events, either way. */
const RING_MS = 2000;

export class Doorbell {
  readonly #options: DoorbellOptions;
  #drop: (() => void) | undefined;
  #heardAt = -Infinity;

  constructor(options: DoorbellOptions) {
    this.#options = options;
  }

  /** Stays connected until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { credentials, clock, onRejected } = this.#options;
    let failures = 0;
    while (!signal.aborted) {
      const token = await credentials.token();
      const startedAt = clock.now();
      const end = await this.#listen(token, signal);
      this.#options.onClose?.();
      const rejected = end.by === "server" && end.code === TOKEN_REJECTED;
      if (rejected && !await credentials.replace?.(token)) onRejected?.();
      failures = failuresAfter(clock.now() - startedAt, failures);
      await sleep(clock, backoffMs(failures, { random: clock.random }), signal);
    }
  }

  /** Replaces a socket that looks open but may be dead, as after the machine has slept. */
  reopen(): void {
    this.#drop?.();
  }

  /** For when a pull has found events. A socket that does not ring for them is replaced. */
  async expectRing(): Promise<void> {
    const { clock } = this.#options;
    const [drop, heardAt] = [this.#drop, this.#heardAt];
    if (clock.now() - heardAt < RING_MS) return;
    await sleep(clock, RING_MS);
    if (this.#heardAt === heardAt) drop?.();
  }

  async #listen(token: string, signal: AbortSignal): Promise<SocketEnd> {
    const { socketBase, apiUrl, clock, onOpen, onEvents, onJob } = this.#options;
    const address = socketBase.endsWith(SOCKET_PATH) ? socketBase : socketBase + SOCKET_PATH;
    if (signal.aborted) return { by: "us" };
    const { ended, close } = systemTransport().socket({
      url: `${address}?token=${encodeURIComponent(token)}`,
      headers: { origin: new URL(apiUrl).origin },
      silenceMs: SILENCE_MS,
      onOpen: () => {
        this.#heardAt = clock.now();
        onOpen?.();
      },
      onText: (text) => {
        this.#heardAt = clock.now();
        const frame = tryParse(text);
        const event = textAt(frame, "event");
        const jobId = textAt(frame, "data", "job_id");
        if (event === "papaya.events_available") onEvents?.();
        if (event === "external_agent.job_queued" && jobId) onJob?.(jobId);
      },
    });
    this.#drop = close;
    signal.addEventListener("abort", close);
    return await ended.finally(() => signal.removeEventListener("abort", close));
  }
}
