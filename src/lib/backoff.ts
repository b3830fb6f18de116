/**
 * The delay before a retry: our own back-off, after any wait that the server asked for.
 *
 * @module
 */

import { valueAt } from "./json.ts";

/** A mistaken `Retry-After`, such as a time in place of a delay, must not silence us for long. */
const LONGEST_RETRY_AFTER_MS = 300_000;

/** A stream or socket that lasted this long was healthy. */
const STEADY_MS = 10_000;

export interface BackoffOptions {
  /** @default 1000 */
  firstMs?: number;
  /** @default 30000 */
  longestMs?: number;
  /** @default Math.random */
  random?: () => number;
}

/**
 * How long to wait after `failures` in a row. The upper half is random, so that machines that
 * failed together do not all come back together.
 */
export function backoffMs(failures: number, options: BackoffOptions = {}): number {
  const { firstMs = 1000, longestMs = 30_000, random = Math.random } = options;
  const ceiling = Math.min(longestMs, firstMs * 2 ** Math.max(0, failures - 1));
  return Math.round(ceiling * (1 + random()) / 2);
}

/** The count of failures in a row, once a stream or socket has ended after `lastedMs`. */
export function failuresAfter(lastedMs: number, failures: number): number {
  return lastedMs > STEADY_MS ? 1 : failures + 1;
}

/** How long to wait after `error`, the last of `failures` in a row. */
export function retryDelayMs(error: unknown, failures: number, options?: BackoffOptions): number {
  return askedWaitMs(error) + backoffMs(failures, options);
}

/** The part of that delay which the server asked for: the error's `retryAfterMs`, if it has one. */
export function askedWaitMs(error: unknown): number {
  const asked = valueAt(error, "retryAfterMs");
  return typeof asked === "number" ? asked : 0;
}

/** Reads `Retry-After`, which is a number of seconds or a date, and caps it. */
export function retryAfterMs(headers: Headers, now: number): number | undefined {
  const header = headers.get("retry-after")?.trim();
  if (!header) return undefined;
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(0, ms), LONGEST_RETRY_AFTER_MS);
}
