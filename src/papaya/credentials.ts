/**
 * Sending with a token. A rejection is believed only when it is repeated, since it stops work.
 *
 * @module
 */

import { type Clock, sleep } from "../lib/clock.ts";
import { isApiError } from "./api_error.ts";

export interface Credentials {
  token(): string | Promise<string>;
  /** Asked once after a 401: a token to try in place of `rejected`, if there is one. */
  replace?(rejected: string): string | undefined | Promise<string | undefined>;
}

export interface Confirmation {
  clock: Clock;
  signal?: AbortSignal;
  /** Whether to ask once more, later. For running work, and not for someone who waits. */
  patient?: boolean;
}

const WAITS_MS = { brief: [200], patient: [200, 2000] };

/** Papaya does nothing with a request that it rejects, so even a write may be sent again. */
export async function withToken<T>(
  credentials: Credentials,
  send: (token: string) => Promise<T>,
  { clock, signal, patient }: Confirmation,
): Promise<T> {
  let token = await credentials.token();
  for (let rejections = 0, waited = 0;; rejections++) {
    try {
      return await send(token);
    } catch (error) {
      if (!isApiError(error, 401)) throw error;
      const replacement = rejections === 0 && await credentials.replace?.(token);
      if (replacement) {
        token = replacement;
        continue;
      }
      const waitMs = WAITS_MS[patient ? "patient" : "brief"][waited++];
      if (waitMs === undefined) throw error;
      await sleep(clock, waitMs, signal);
    }
  }
}
