/**
 * What Papaya's answers mean for a lease, and the loop that keeps one alive.
 *
 * @module
 */

import { retryDelayMs } from "../../lib/backoff.ts";
import { type Clock, sleep, within } from "../../lib/clock.ts";
import type { AgentApi, Conflict, LeaseKey } from "../../papaya/agent_api.ts";
import { isApiError } from "../../papaya/api_error.ts";
import type { CallOptions } from "../../papaya/http.ts";

type LeaseApi = Pick<AgentApi, "reserve">;

/** What a refused bid means. Only a `race` is worth bidding again for. */
export type Refusal = "race" | "handled_in_papaya" | "held_elsewhere" | "not_routed_here";

export function refusalOf({ reason, holderSession, holderConnection }: Conflict): Refusal {
  if (reason === "leased") return "race";
  if (reason === "hosted_running" || reason === "hosted_fallback_guard") return "handled_in_papaya";
  if (reason === "held_by_other_machine" || reason === "picked_up_by_other_machine") {
    return "held_elsewhere";
  }
  if (reason) return "not_routed_here";
  // Older servers give no reason, and put a placeholder where the holder would be.
  if (holderSession === "held") return "held_elsewhere";
  if (holderSession === "routed" || holderSession === "not-routed-to-this-machine") {
    return "not_routed_here";
  }
  return holderConnection === "papaya-hosted" ? "handled_in_papaya" : "race";
}

/** Whether Papaya will not reserve or release this subject, however often it is asked. */
export function isFinalRefusal(error: unknown): boolean {
  return isApiError(error, 400, 403, 404, 409, 410, 422);
}

export type Renewal =
  | { lease: "extended"; ttlSeconds: number | undefined }
  /** Someone else has it: stop, and release nothing. */
  | { lease: "taken"; conflict: Conflict }
  /**
   * Renewing is acquire-or-extend, so this call took back a subject that had expired or that a
   * person had released: stop, then release it.
   */
  | { lease: "reacquired" };

export async function renew(
  api: LeaseApi,
  lease: LeaseKey & { ttlSeconds?: number },
  options?: CallOptions,
): Promise<Renewal> {
  const bid = await api.reserve(lease, options);
  if (!bid.granted) return { lease: "taken", conflict: bid.conflict };
  if (bid.renewed === false) return { lease: "reacquired" };
  return { lease: "extended", ttlSeconds: bid.ttlSeconds };
}

export interface KeepOptions {
  api: LeaseApi;
  /** A `steady` one, or setting the time back would put the renewals off. */
  clock: Clock;
  lease: LeaseKey;
  ttlSeconds: number;
  /** When the granted request was sent. The lease lasts at least `ttlSeconds` from then. */
  askedAt: number;
  /** How long before the lease could end to give it up, so that the work can be stopped in time. */
  marginMs: number;
  signal: AbortSignal;
  /** Told the new time to give up at, after each renewal. */
  onExtended?(giveUpAt: number): void;
  onFailure?(error: unknown, retryInMs: number): void;
}

/** How keeping a lease ended. `lapsing`: it could not be renewed in time, and may be over. */
export type LeaseEnd = "stopped" | "taken" | "reacquired" | "lapsing";

/** Timers stand still while the machine sleeps, so the wall clock is read this often. */
const WATCH_MS = 1000;

/** Renews at each third of the lease until `signal` aborts or the lease is lost. */
export async function keepLease(options: KeepOptions): Promise<LeaseEnd> {
  const { api, clock, lease, marginMs, signal } = options;
  let { askedAt, ttlSeconds } = options;
  let renewAt = askedAt + ttlSeconds * 1000 / 3;
  const giveUpAt = (): number => askedAt + ttlSeconds * 1000 - marginMs;
  for (let failures = 0; !signal.aborted;) {
    const now = clock.now();
    const leftMs = giveUpAt() - now;
    // Renewing now could take the subject back from a person or a peer.
    if (leftMs <= 0) return "lapsing";
    if (now < renewAt) {
      await sleep(clock, Math.min(renewAt - now, leftMs, WATCH_MS), signal);
      continue;
    }
    try {
      const timeoutMs = Math.min(leftMs, ttlSeconds * 1000 / 6, 30_000);
      const asking = renew(api, lease, { timeoutMs });
      let renewal: Renewal | undefined;
      while (!(renewal = await within(clock, WATCH_MS, asking))) {
        if (clock.now() >= giveUpAt()) return "lapsing";
      }
      if (renewal.lease !== "extended") return renewal.lease;
      // We were suspended with the answer unread, and the guardian may have ended the work.
      if (clock.now() >= giveUpAt()) return "lapsing";
      askedAt = now;
      ttlSeconds = renewal.ttlSeconds ?? ttlSeconds;
      renewAt = askedAt + ttlSeconds * 1000 / 3;
      failures = 0;
      options.onExtended?.(giveUpAt());
    } catch (error) {
      if (!isApiError(error)) throw error;
      const longestMs = Math.min(30_000, ttlSeconds * 1000 / 10);
      renewAt = clock.now() + retryDelayMs(error, ++failures, { longestMs, random: clock.random });
      options.onFailure?.(error, renewAt - clock.now());
    }
  }
  return "stopped";
}
