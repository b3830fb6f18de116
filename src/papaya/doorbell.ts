/**
 * The socket on which Papaya says that there is something to fetch.
 *
 * It only saves waiting: whoever listens must also poll, and catch up each time it opens.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { type Clock, sleep } from "../lib/clock.ts";
import { tryParse } from "../lib/json.ts";
import { systemTransport } from "../lib/transport.ts";
import type { SocketEnd } from "../lib/transport_socket.ts";
import { whoami } from "./agent_api.ts";
import { isApiError } from "./api_error.ts";
import { textAt } from "./events.ts";
import { type Credentials, Http } from "./http.ts";

export interface DoorbellOptions {
  /** From `socketBaseUrl()`. */
  socketBase: string;
  apiUrl: string;
  credentials: Credentials;
  clock: Clock;
  onOpen?(): void;
  onEvents?(): void;
  onJob?(jobId: string): void;
}

const SOCKET_PATH = "/agent-client/ws";
const TOKEN_REJECTED = 4001;
/** Papaya pings, at an interval that it does not state. */
const SILENCE_MS = 120_000;
/** A socket that lasted this long was healthy, so the next failure starts the back-off afresh. */
const STEADY_MS = 10_000;

export class Doorbell {
  readonly #options: DoorbellOptions;
  #drop: (() => void) | undefined;

  constructor(options: DoorbellOptions) {
    this.#options = options;
  }

  /** Stays connected until `signal` aborts, or the token is rejected and there is no newer one. */
  async run(signal: AbortSignal): Promise<"stopped" | "rejected"> {
    const { credentials, clock } = this.#options;
    let failures = 0;
    while (!signal.aborted) {
      const token = await credentials.token();
      const startedAt = clock.now();
      const end = await this.#listen(token, signal);
      const refused = end.by === "server" && end.code === TOKEN_REJECTED;
      if (refused && await this.#isRejected(signal)) return "rejected";
      failures = clock.now() - startedAt > STEADY_MS ? 1 : failures + 1;
      await sleep(clock, backoffMs(failures, { random: clock.random }), signal);
    }
    return "stopped";
  }

  /** Replaces a socket that looks open but may be dead, as after the machine has slept. */
  reopen(): void {
    this.#drop?.();
  }

  /** One close is no proof. Asking also picks up a token that has been rotated. */
  #isRejected(signal: AbortSignal): Promise<boolean> {
    const { apiUrl, credentials, clock } = this.#options;
    const http = new Http({ apiUrl, credentials, clock, patient: true });
    return whoami(http, { signal }).then(() => false, (error) => isApiError(error, 401));
  }

  async #listen(token: string, signal: AbortSignal): Promise<SocketEnd> {
    const { socketBase, apiUrl, onOpen, onEvents, onJob } = this.#options;
    const address = socketBase.endsWith(SOCKET_PATH) ? socketBase : socketBase + SOCKET_PATH;
    if (signal.aborted) return { by: "us" };
    const { ended, close } = systemTransport().socket({
      url: `${address}?token=${encodeURIComponent(token)}`,
      headers: { origin: new URL(apiUrl).origin },
      silenceMs: SILENCE_MS,
      onOpen,
      onText(text) {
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
