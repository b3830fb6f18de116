/**
 * The one HTTP client for Papaya's REST routes.
 *
 * Every request has a deadline. Only an answer of Papaya's own is believed. A failure is an
 * `ApiError`, except that an abort by the caller rejects with the signal's reason.
 *
 * @module
 */

import type * as z from "zod/mini";
import { type Clock, systemClock } from "../lib/clock.ts";
import { isRecord, tryParse, valueAt } from "../lib/json.ts";
import { firstProblem } from "../lib/schema.ts";
import { VERSION } from "../lib/self.ts";
import type { AnswerReader, Transport } from "../lib/transport.ts";
import { requestText, type TextAnswer } from "../lib/transport_text.ts";
import { foreignAnswer, malformed, refusal, unreachable } from "./api_error.ts";
import { type Credentials, withToken } from "./credentials.ts";

export type { Credentials };

export interface HttpOptions {
  apiUrl: string;
  credentials?: Credentials;
  /** Tells the server which process of a connection is calling, for declarations and liveness. */
  processId?: string;
  /** Whether a 401 is confirmed over seconds. */
  patient?: boolean;
  clock?: Clock;
  /** Gets each answered request's method, path and status. */
  logRequest?: (line: string) => void;
  /** Stands in for the network. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** For the whole exchange. @default 30000 */
  timeoutMs?: number;
}

export interface RequestOptions<T> extends CallOptions {
  query?: Record<string, string | number | undefined>;
  body?: unknown;
  /** A token that is in the body, whose rejection is confirmed like any other. */
  bodyToken?: string;
  read?: AnswerReader<string>;
  /** Checks the answer. Without one, any JSON will do unless it reports a failure. */
  schema?: z.ZodMiniType<T>;
  /** @default JSON.parse */
  parse?: (text: string) => unknown;
}

export type Method = "GET" | "POST" | "PATCH" | "PUT" | "DELETE";

/** A template for paths: each value becomes exactly one segment. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  // An address collapses `.` and `..` even when they are percent-encoded once.
  const segment = (value: string): string =>
    /^\.\.?$/.test(value) ? value.replaceAll(".", "%252E") : encodeURIComponent(value);
  return String.raw({ raw: parts }, ...values.map(segment));
}

/** The start of the routes about the agent whose token is sent. */
export function agentRoute(workspaceId: string): string {
  return route`/workspaces/${workspaceId}/polyweave-agents/me`;
}

export class Http {
  readonly apiUrl: string;
  /** The server's clock at its latest answer, to the second. */
  serverTime: number | undefined;
  readonly #options: HttpOptions;
  readonly #clock: Clock;
  readonly #transport: Transport | undefined;

  constructor(options: HttpOptions) {
    this.apiUrl = options.apiUrl;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#transport = options.fetch && transportOver(options.fetch);
  }

  /** `path` is relative to `/api/v1`. */
  async request<T = unknown>(
    method: Method,
    path: string,
    options: RequestOptions<T> = {},
  ): Promise<T> {
    const { credentials, patient } = this.#options;
    const { bodyToken, signal } = options;
    const send = (token?: string): Promise<TextAnswer> => this.#send(method, path, token, options);
    const confirmation = { clock: this.#clock, signal, patient };
    const { response, text } = bodyToken
      ? await withToken({ token: () => bodyToken }, () => send(), confirmation)
      : await (credentials ? withToken(credentials, send, confirmation) : send());

    const value = tryParse(text, options.parse);
    const isForeign = value === undefined
      ? response.status !== 204
      : !options.schema && reportsFailure(value, options.body);
    if (isForeign) {
      throw foreignAnswer(response, this.#clock.now());
    }
    if (!options.schema) return value as T;
    const checked = options.schema.safeParse(value);
    if (checked.success) return checked.data;
    throw malformed(path, response.status, firstProblem(checked.error));
  }

  async #send(
    method: Method,
    path: string,
    token: string | undefined,
    { query, body, read, signal, timeoutMs = 30_000 }: RequestOptions<unknown>,
  ): Promise<TextAnswer> {
    const { processId } = this.#options;
    const headers: Record<string, string> = {
      accept: "application/json",
      "user-agent": `papaya-agent/${VERSION}`,
    };
    if (token) headers.authorization = `Bearer ${token}`;
    if (processId) headers["x-papaya-process-id"] = processId;
    if (body !== undefined) headers["content-type"] = "application/json";
    const search = Object.entries(query ?? {}).filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${encodeURIComponent(value!)}`).join("&");

    const request = {
      method,
      url: `${this.apiUrl}/api/v1${path}${search && `?${search}`}`,
      headers,
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
      timeoutMs,
      read,
    };
    const answer = await requestText(request, { transport: this.#transport, clock: this.#clock })
      .catch((error) => {
        signal?.throwIfAborted();
        throw unreachable(this.apiUrl, error);
      });
    const { response, text } = answer;
    this.#options.logRequest?.(`${method} ${path} ${response.status}`);
    this.serverTime = Date.parse(response.headers.get("date") ?? "") || this.serverTime;
    if (!response.ok) throw refusal(response, text, this.#clock.now());
    return answer;
  }
}

/** Papaya fails only by status, so this is a proxy's. But it may repeat an error that we `sent`. */
function reportsFailure(value: unknown, sent: unknown): boolean {
  return isRecord(value) && !value.id && !(value.error && value.error === valueAt(sent, "error")) &&
    (value.ok === false || value.success === false ||
      !!(value.error || value.errors || value.captive));
}

function transportOver(fetch: NonNullable<HttpOptions["fetch"]>): Transport {
  return {
    send: async (request, read) => await read(await fetch(request.url, request), () => {}),
    reconnect() {},
  };
}
