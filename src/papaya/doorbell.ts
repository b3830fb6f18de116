/**
 * The socket on which Papaya says that there is something to fetch.
 *
 * It only saves waiting: whoever listens must also poll, and catch up each time it opens.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { Alarm, type Clock, sleep } from "../lib/clock.ts";
import { tryParse } from "../lib/json.ts";
import { textAt } from "./events.ts";
import type { Credentials } from "./http.ts";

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
const OPEN_TIMEOUT_MS = 10_000;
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
      const code = await this.#listen(token, signal);
      if (code === TOKEN_REJECTED && !await credentials.replace?.(token)) return "rejected";
      failures = clock.now() - startedAt > STEADY_MS ? 1 : failures + 1;
      await sleep(clock, backoffMs(failures, { random: clock.random }), signal);
    }
    return "stopped";
  }

  /** Replaces a socket that looks open but may be dead, as after the machine has slept. */
  reopen(): void {
    this.#drop?.();
  }

  /** Resolves with the close code, if there was one. */
  async #listen(token: string, signal: AbortSignal): Promise<number | undefined> {
    const { socketBase, apiUrl, clock, onOpen, onEvents, onJob } = this.#options;
    const address = socketBase.endsWith(SOCKET_PATH) ? socketBase : socketBase + SOCKET_PATH;
    const socket = new WebSocket(`${address}?token=${encodeURIComponent(token)}`, {
      headers: { origin: new URL(apiUrl).origin },
    });
    const ended = new Alarm(clock);
    let code: number | undefined;
    let over = false;
    const end = this.#drop = () => {
      over = true;
      ended.ring();
    };
    socket.onopen = () => onOpen?.();
    socket.onclose = (event) => {
      code = event.code;
      end();
    };
    socket.onmessage = ({ data }) => {
      const frame = tryParse(String(data));
      const event = textAt(frame, "event");
      const jobId = textAt(frame, "data", "job_id");
      if (event === "papaya.events_available") onEvents?.();
      if (event === "external_agent.job_queued" && jobId) onJob?.(jobId);
    };

    await ended.wait(OPEN_TIMEOUT_MS, signal);
    while (!over && !signal.aborted && socket.readyState !== WebSocket.CONNECTING) {
      await ended.wait(Infinity, signal);
    }
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    return code;
  }
}
