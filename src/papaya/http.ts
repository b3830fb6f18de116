/**
 * The one HTTP client for Papaya's REST routes.
 *
 * Every request has a deadline. A failure is an `ApiError`, except that an abort by the caller
 * rejects with the signal's reason.
 *
 * @module
 */

import type * as z from "zod/mini";
import { type Clock, systemClock } from "../lib/clock.ts";
import { tryParse } from "../lib/json.ts";
import { firstProblem } from "../lib/schema.ts";
import { VERSION } from "../lib/self.ts";
import type { Transport } from "../lib/transport.ts";
import { requestText, type TextAnswer } from "../lib/transport_text.ts";
import { malformed, refusal, unreachable } from "./api_error.ts";

export interface Credentials {
  token(): string | Promise<string>;
  /** Asked once after a 401: a token to try in place of `rejected`, if there is one. */
  replace?(rejected: string): string | undefined | Promise<string | undefined>;
}

export interface HttpOptions {
  apiUrl: string;
  credentials?: Credentials;
  /** Tells the server which process of a connection is calling, for declarations and liveness. */
  processId?: string;
  clock?: Clock;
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
  /** Checks the answer. Without one, any 2xx will do. */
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
    const { credentials } = this.#options;
    const token = await credentials?.token();
    let { response, text } = await this.#send(method, path, token, options);
    if (response.status === 401 && token) {
      const replacement = await credentials?.replace?.(token);
      if (replacement) ({ response, text } = await this.#send(method, path, replacement, options));
    }
    this.serverTime = Date.parse(response.headers.get("date") ?? "") || this.serverTime;
    if (!response.ok) throw refusal(response, text, this.#clock.now());

    const value = tryParse(text, options.parse);
    if (!options.schema) return value as T;
    const checked = options.schema.safeParse(value);
    if (checked.success) return checked.data;
    const problem = value === undefined ? "not JSON" : firstProblem(checked.error);
    throw malformed(path, response.status, problem);
  }

  async #send(
    method: Method,
    path: string,
    token: string | undefined,
    { query, body, signal, timeoutMs = 30_000 }: RequestOptions<unknown>,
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
    };
    try {
      return await requestText(request, { transport: this.#transport, clock: this.#clock });
    } catch (error) {
      signal?.throwIfAborted();
      throw unreachable(this.apiUrl, error);
    }
  }
}

function transportOver(fetch: NonNullable<HttpOptions["fetch"]>): Transport {
  return {
    send: async (request, read) => await read(await fetch(request.url, request), () => {}),
    reconnect() {},
  };
}
