/**
 * One MCP session with the hosted server, over Streamable HTTP. From MCP 2026-07-28 on there is no
 * session, and this only carries requests.
 *
 * No tool call is sent twice here, except after a 401. Whether a failure may be retried is for
 * `Upstream` to say.
 *
 * @module
 */

import { backoffMs, failuresAfter } from "../../lib/backoff.ts";
import { type Clock, sleep } from "../../lib/clock.ts";
import { isUserError, type UserError } from "../../lib/errors.ts";
import { VERSION } from "../../lib/self.ts";
import {
  type AnswerReader,
  systemTransport,
  type Transport,
  type TransportRequest,
} from "../../lib/transport.ts";
import { readText } from "../../lib/transport_text.ts";
import { foreignAnswer, isApiError, refusal, unreachable } from "../../papaya/api_error.ts";
import { type Credentials, withToken } from "../../papaya/credentials.ts";
import { hostedMcpUrl } from "../../papaya/endpoints.ts";
import {
  type Message,
  notificationText,
  parseMessage,
  type Request,
  revisionOf,
} from "../relay/message.ts";
import { answerLost, isSessionGone, sessionGone } from "./failures.ts";
import { readBody, type StreamPlace } from "./http_body.ts";
import { RequestHeaders } from "./request_headers.ts";

export interface HostedOptions {
  apiUrl: string;
  credentials: Credentials;
  clock: Clock;
  /** @default the process's */
  transport?: Transport;
  /** Gets the server's notifications and requests. */
  deliver(message: Message): void;
  /** Something to wait for before reading on, if the host is behind. */
  room(): Promise<void> | undefined;
}

type Sending = Omit<TransportRequest, "url" | "headers"> & {
  headers?: Record<string, string>;
  /** Whether a 401 is confirmed over seconds. */
  patient?: boolean;
};

/** How long the server may stay silent. A tool may be waiting for a person. */
const SILENCE_MS = { call: 30 * 60_000, other: 60_000 };
const RESUME_ATTEMPTS = 3;
const MOST_ERROR_BYTES = 1_000_000;
/** What a host waits for at its start. None of it changes anything, or takes a server long. */
const AT_STARTUP = /^(initialize|server\/discover|(tools|prompts|resources(\/templates)?)\/list)$/;

export class HostedSession {
  readonly #options: HostedOptions;
  readonly #url: string;
  readonly #transport: Transport;
  readonly #ended = new AbortController();
  readonly #mirror = new RequestHeaders();
  readonly #headers: Record<string, string> = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "user-agent": `papaya-agent/${VERSION}`,
  };

  constructor(options: HostedOptions) {
    this.#options = options;
    this.#transport = options.transport ?? systemTransport();
    this.#url = hostedMcpUrl(options.apiUrl);
  }

  /** Whether the server keeps state for us. Known once `initialize` has been answered. */
  get stateful(): boolean {
    return "mcp-session-id" in this.#headers;
  }

  async initialize(request: Request): Promise<Message> {
    const response = await this.request(request);
    const version = response.result?.protocolVersion;
    if (typeof version === "string") this.#headers["mcp-protocol-version"] = version;
    return response;
  }

  /** Resolves as soon as the response is in. Aborting `signal` hangs up. */
  request(request: Request, signal?: AbortSignal): Promise<Message> {
    return new Promise((resolve, reject) => {
      this.#exchange(request, signal, resolve).catch(reject);
    });
  }

  /** Sends a notification, or the host's response to a request of the server. */
  send(text: string, { repeatable = false } = {}): Promise<void> {
    const sending = { method: "POST", body: text, repeatable, silenceMs: SILENCE_MS.other };
    return this.#send(sending, async (response) => {
      await this.#expectSuccess(response);
      await response.body?.cancel();
    });
  }

  confirm(): Promise<void> {
    return this.send(notificationText("notifications/initialized"), { repeatable: true });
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
    const relay = async (response: Response): Promise<boolean> => {
      if (response.status === 405) return (await response.body?.cancel(), false);
      await this.#expectSuccess(response);
      offered = true;
      await readBody(response, { place, onChunk: room, onText: (text) => this.#take(text) });
      return true;
    };
    for (let failures = 0; !signal.aborted;) {
      const startedAt = clock.now();
      try {
        if (!await this.#send({ ...resuming(place), signal, standing: true }, relay)) return false;
      } catch (error) {
        if (isUserError(error, "session_gone")) return offered;
        if (isSessionGone(error) && failures >= RESUME_ATTEMPTS) return offered;
        if (isUserError(error, "too_large") || isApiError(error, 400)) delete place.lastEventId;
      }
      failures = failuresAfter(clock.now() - startedAt, failures);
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
    if (!this.stateful) return;
    await this.#send({ method: "DELETE", signal }, async ({ body }) => await body?.cancel());
  }

  /** Reads to the end of the body even after `answer`, which lets the connection be used again. */
  async #exchange(
    request: Request,
    signal: AbortSignal | undefined,
    answer: (response: Message) => void,
  ): Promise<void> {
    const { clock, room } = this.#options;
    const { id, method } = request;
    const sessionless = revisionOf(request) !== undefined;
    const place: StreamPlace = {};
    let answered = false;
    const read: AnswerReader<void> = async (response, heard) => {
      const onText = (text: string): void => {
        const message = this.#take(text);
        if (message?.id !== id) return;
        answered = true;
        heard(true);
        if (sessionless && method === "tools/list") this.#mirror.learn(message.result ?? {});
        answer(message);
      };
      if (!response.ok) {
        const body = await errorBody(response);
        const failure = this.#refusal(response, body);
        // A server may give its own JSON-RPC error an HTTP status too.
        if (failure.code === "api_error") onText(body);
        if (!answered) throw failure;
        return;
      }
      const sessionId = method === "initialize" && response.headers.get("mcp-session-id");
      if (sessionId) this.#headers["mcp-session-id"] = sessionId;
      await readBody(response, { place, onText, onChunk: () => (heard(), room()) });
      if (!answered && isPage(response)) throw foreignAnswer(response, clock.now());
    };
    const canResume = (): boolean => !answered && !sessionless && place.lastEventId !== undefined;
    const unlessResumable = (error: unknown): void => {
      if (!canResume() || signal?.aborted || isUserError(error, "too_large")) throw error;
    };

    const repeatable = AT_STARTUP.test(method);
    const silenceMs = SILENCE_MS[method === "tools/call" ? "call" : "other"];
    await this.#send({
      method: "POST",
      headers: sessionless ? this.#mirror.of(request) : undefined,
      body: request.text,
      signal,
      silenceMs,
      repeatable,
      patient: !repeatable,
      standing: method === "subscriptions/listen",
    }, read).catch(unlessResumable);
    for (let failures = 0; canResume() && failures < RESUME_ATTEMPTS;) {
      const reached = place.lastEventId;
      await sleep(clock, place.retryMs ?? backoffMs(failures + 1, { firstMs: 200 }), signal);
      await this.#send({ ...resuming(place), signal, silenceMs }, read).catch(unlessResumable);
      failures = place.lastEventId === reached ? failures + 1 : 0;
    }
    if (!answered) throw answerLost();
  }

  /** Delivers what is meant for the host, and returns a response to whoever awaits it. */
  #take(text: string): Message | undefined {
    const message = parseMessage(text);
    if (message?.method === undefined) return message;
    this.#options.deliver(message);
    return undefined;
  }

  async #expectSuccess(response: Response): Promise<void> {
    if (!response.ok) throw this.#refusal(response, await errorBody(response));
    if (isPage(response)) throw foreignAnswer(response, this.#options.clock.now());
  }

  #refusal(response: Response, body: string): UserError {
    const { status } = response;
    // Servers built on older SDKs answer 400 for a session that they do not know.
    const gone = this.stateful && (status === 404 || status === 400 && /session.id/i.test(body));
    return gone
      ? sessionGone(!isPage(response))
      : refusal(response, body, this.#options.clock.now());
  }

  #send<T>(sending: Sending, read: AnswerReader<T>): Promise<T> {
    const { credentials, apiUrl, clock } = this.#options;
    const { signal, patient } = sending;
    const attempt = (token: string): Promise<T> => {
      const headers = { ...this.#headers, ...sending.headers, authorization: `Bearer ${token}` };
      return this.#transport.send({ ...sending, url: this.#url, headers }, read).catch((error) => {
        throw signal?.aborted || isUserError(error) ? error : unreachable(apiUrl, error);
      });
    };
    return withToken(credentials, attempt, { clock, signal, patient });
  }
}

function resuming({ lastEventId }: StreamPlace): Sending {
  return { method: "GET", headers: lastEventId ? { "last-event-id": lastEventId } : undefined };
}

/** Whether the answer is a web page, which no MCP server sends. */
function isPage({ headers }: Response): boolean {
  return headers.get("content-type")?.startsWith("text/html") ?? false;
}

function errorBody(response: Response): Promise<string> {
  return readText(response, MOST_ERROR_BYTES).catch(() => "");
}
