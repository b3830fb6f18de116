/**
 * One MCP session with the hosted server, over Streamable HTTP.
 *
 * Nothing here is sent twice, except after a 401. Whether a failure may be retried is for
 * `Upstream` to say.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Clock, sleep } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { VERSION } from "../../lib/self.ts";
import { isApiError, refusal, unreachable } from "../../papaya/api_error.ts";
import { hostedMcpUrl } from "../../papaya/endpoints.ts";
import { readBody, type StreamPlace } from "./http_body.ts";
import { answerLost, sessionGone } from "./failures.ts";
import { type Message, notificationText, parseMessage, type Request } from "../relay/message.ts";
import { SilenceWatch } from "./silence.ts";

export interface HostedOptions {
  apiUrl: string;
  credentials: Connection["credentials"];
  clock: Clock;
  /** Gets the server's notifications and requests. */
  deliver(message: Message): void;
  /** Something to wait for before reading on, if the host is behind. */
  room(): Promise<void> | undefined;
}

/** How long the server may stay silent. A tool may be waiting for a person. */
const SILENCE_MS = { call: 30 * 60_000, other: 60_000 };
const RESUME_ATTEMPTS = 3;

export class HostedSession {
  readonly #options: HostedOptions;
  readonly #url: string;
  readonly #silence: SilenceWatch;
  readonly #ended = new AbortController();
  readonly #headers: Record<string, string> = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "user-agent": `papaya-agent/${VERSION}`,
  };

  constructor(options: HostedOptions) {
    this.#options = options;
    this.#silence = new SilenceWatch(options.clock);
    this.#url = hostedMcpUrl(options.apiUrl);
  }

  /** Whether the server keeps state for us. Known once `initialize` has been answered. */
  get stateful(): boolean {
    return "mcp-session-id" in this.#headers;
  }

  async initialize(request: Request): Promise<Message> {
    const response = await this.request(request, new AbortController());
    const version = response.result?.protocolVersion;
    if (typeof version === "string") this.#headers["mcp-protocol-version"] = version;
    return response;
  }

  /** Resolves as soon as the response is in. Aborting `exchange` hangs up. */
  request(request: Request, exchange: AbortController): Promise<Message> {
    return new Promise((resolve, reject) => {
      this.#exchange(request, exchange, resolve).catch(reject);
    });
  }

  /** Sends a notification, or the host's response to a request of the server. */
  async send(text: string): Promise<void> {
    const signal = AbortSignal.timeout(SILENCE_MS.other);
    const response = await this.#fetch("POST", signal, text);
    if (!response.ok) throw this.#refusal(response, await response.text());
    await response.body?.cancel();
  }

  confirm(): Promise<void> {
    return this.send(notificationText("notifications/initialized"));
  }

  /**
   * Relays what the server says unasked, for as long as the session lasts. Quiet is normal, so
   * there is no deadline. Resolves with whether the server has forgotten the session.
   */
  async listen(): Promise<boolean> {
    const { clock, room } = this.#options;
    const { signal } = this.#ended;
    const place: StreamPlace = {};
    // Some servers answer 404 where they mean that they have no such stream.
    let offered = false;
    for (let failures = 0; !signal.aborted;) {
      const startedAt = clock.now();
      try {
        const response = await this.#openStream(signal, place);
        offered = true;
        await readBody(response, { place, onChunk: room, onText: (text) => this.#take(text) });
      } catch (error) {
        if (isUserError(error, "session_gone")) return offered;
        if (isApiError(error, 404, 405)) return false;
        if (isUserError(error, "too_large") || isApiError(error, 400)) delete place.lastEventId;
      }
      failures = clock.now() - startedAt > 10_000 ? 1 : failures + 1;
      await sleep(clock, Math.max(place.retryMs ?? 0, backoffMs(failures)), signal);
    }
    return false;
  }

  /** Stops listening. Requests under way go on. */
  abandon(): void {
    this.#ended.abort();
  }

  async close(signal: AbortSignal): Promise<void> {
    this.abandon();
    if (this.stateful) await (await this.#fetch("DELETE", signal)).body?.cancel();
  }

  /** Reads to the end of the body even after `answer`, which lets the connection be used again. */
  async #exchange(
    request: Request,
    exchange: AbortController,
    answer: (response: Message) => void,
  ): Promise<void> {
    const { clock, room, apiUrl } = this.#options;
    const { signal } = exchange;
    const limitMs = SILENCE_MS[request.method === "tools/call" ? "call" : "other"];
    const onSilence = (): void =>
      exchange.abort(unreachable(apiUrl, `no answer in ${limitMs / 1000} s`));
    const watched = { heardAt: clock.now(), limitMs, onSilence };
    this.#silence.add(watched);

    let answered = false;
    const place: StreamPlace = {};
    const onText = (text: string): void => {
      const response = this.#take(text);
      if (response?.id !== request.id) return;
      answered = true;
      answer(response);
    };
    const read = (response: Response): Promise<void> =>
      readBody(response, { place, onText, onChunk: () => (watched.heardAt = clock.now(), room()) })
        .catch((error) => {
          if (signal.aborted || isUserError(error)) throw error;
        });

    try {
      const response = await this.#fetch("POST", signal, request.text);
      if (!response.ok) {
        const body = await response.text().catch(() => "");
        const failure = this.#refusal(response, body);
        // A server may give its own JSON-RPC error an HTTP status too.
        const own = failure.code === "api_error" && parseMessage(body);
        if (own && own.id === request.id) return answer(own);
        throw failure;
      }
      const sessionId = request.method === "initialize" && response.headers.get("mcp-session-id");
      if (sessionId) this.#headers["mcp-session-id"] = sessionId;
      await read(response);

      for (let failures = 0; !answered && place.lastEventId && failures < RESUME_ATTEMPTS;) {
        const reached = place.lastEventId;
        await sleep(clock, place.retryMs ?? backoffMs(failures + 1, { firstMs: 200 }), signal);
        const resumed = await this.#openStream(signal, place).catch(() => signal.throwIfAborted());
        if (resumed) await read(resumed);
        failures = place.lastEventId === reached ? failures + 1 : 0;
      }
      if (!answered) throw answerLost();
    } finally {
      this.#silence.delete(watched);
    }
  }

  /** Delivers what is meant for the host, and returns a response to whoever awaits it. */
  #take(text: string): Message | undefined {
    const message = parseMessage(text);
    if (message?.method === undefined) return message;
    this.#options.deliver(message);
    return undefined;
  }

  async #openStream(signal: AbortSignal, { lastEventId }: StreamPlace): Promise<Response> {
    const resume = lastEventId ? { "last-event-id": lastEventId } : undefined;
    const response = await this.#fetch("GET", signal, undefined, resume);
    if (!response.ok) throw this.#refusal(response, await response.text());
    return response;
  }

  #refusal(response: Response, body: string): Error & { code: string | undefined } {
    const { status } = response;
    // Servers built on older SDKs answer 400 for a session that they do not know.
    const gone = status === 404 ? this.stateful : status === 400 && /session.id/i.test(body);
    return gone ? sessionGone() : refusal(response, body, this.#options.clock.now());
  }

  async #fetch(
    method: string,
    signal: AbortSignal,
    body?: string,
    extraHeaders?: Record<string, string>,
  ): Promise<Response> {
    const { credentials, apiUrl } = this.#options;
    const attempt = (token: string): Promise<Response> => {
      const headers = { ...this.#headers, ...extraHeaders, authorization: `Bearer ${token}` };
      return fetch(this.#url, { method, headers, body, signal, redirect: "manual" })
        .catch((error) => {
          throw signal.aborted ? signal.reason : unreachable(apiUrl, error);
        });
    };
    const token = credentials.token();
    const response = await attempt(token);
    const replacement = response.status === 401 && await credentials.replace?.(token);
    if (!replacement) return response;
    await response.body?.cancel();
    return await attempt(replacement);
  }
}
