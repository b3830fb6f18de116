/**
 * The one HTTP client for Papaya's REST routes.
 *
 * Every request has a deadline. Redirects are failures, so a token never follows one. A failure
 * is an `ApiError`, except that an abort by the caller rejects with the signal's reason.
 *
 * @module
 */

import type * as z from "zod/mini";
import { type Clock, systemClock } from "../lib/clock.ts";
import { tryParse } from "../lib/json.ts";
import { firstProblem } from "../lib/schema.ts";
import { VERSION } from "../lib/self.ts";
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

  constructor(options: HttpOptions) {
    this.apiUrl = options.apiUrl;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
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
  ): Promise<{ response: Response; text: string }> {
    signal?.throwIfAborted();
    const { processId, fetch = globalThis.fetch } = this.#options;
    const headers: Record<string, string> = {
      accept: "application/json",
      "user-agent": `papaya-agent/${VERSION}`,
    };
    if (token) headers.authorization = `Bearer ${token}`;
    if (processId) headers["x-papaya-process-id"] = processId;
    if (body !== undefined) headers["content-type"] = "application/json";
    const search = Object.entries(query ?? {}).filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${encodeURIComponent(value!)}`).join("&");

    const attempt = new AbortController();
    const abort = (): void => attempt.abort();
    const cancelDeadline = this.#clock.after(timeoutMs, abort);
    signal?.addEventListener("abort", abort);
    try {
      const response = await fetch(`${this.apiUrl}/api/v1${path}${search && `?${search}`}`, {
        method,
        headers,
        body: body === undefined ? undefined : JSON.stringify(body),
        redirect: "manual",
        signal: attempt.signal,
      });
      return { response, text: await response.text() };
    } catch (error) {
      signal?.throwIfAborted();
      const late = attempt.signal.aborted && `no answer in ${Math.ceil(timeoutMs / 1000)} s`;
      throw unreachable(this.apiUrl, late || error);
    } finally {
      cancelDeadline();
      signal?.removeEventListener("abort", abort);
    }
  }
}
