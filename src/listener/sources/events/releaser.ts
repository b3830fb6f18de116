/**
 * Gives leases back, and keeps trying until Papaya has heard.
 *
 * @module
 */

import { backoffMs } from "../../../lib/backoff.ts";
import { sleep } from "../../../lib/clock.ts";
import { duration } from "../../../lib/text.ts";
import type { LeaseKey } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { Dependencies } from "../../dependencies.ts";

/** Short, so that an exit is not held up. What is left is released at the next start. */
const TIMEOUT_MS = 5000;

export class Releaser {
  readonly #deps: Pick<Dependencies, "api" | "clock" | "ledger" | "say">;
  readonly #signal: AbortSignal;

  /** `signal` ends the retries, but not a first try. */
  constructor(deps: Pick<Dependencies, "api" | "clock" | "ledger" | "say">, signal: AbortSignal) {
    this.#deps = deps;
    this.#signal = signal;
  }

  /**
   * Resolves after the first try. `lapsed` says that the lease may have ended already, in which
   * case a plain release would tell nobody.
   */
  async release(lease: LeaseKey, decline: string | null, lapsed = false): Promise<void> {
    const wait = await this.#try(lease, decline, lapsed, 1);
    // A failure of the ledger here also fails the listener's next write, which reports it.
    if (wait !== undefined) this.#retry(lease, decline, wait).catch(() => {});
  }

  async #retry(lease: LeaseKey, decline: string | null, firstWaitMs: number): Promise<void> {
    for (let wait: number | undefined = firstWaitMs, tries = 2; wait !== undefined; tries++) {
      await sleep(this.#deps.clock, wait, this.#signal);
      if (this.#signal.aborted) return;
      wait = await this.#try(lease, decline, true, tries);
    }
  }

  /** Returns how long to wait before trying again, if that is needed. */
  async #try(
    lease: LeaseKey,
    decline: string | null,
    lapsed: boolean,
    tries: number,
  ): Promise<number | undefined> {
    const { api, clock, ledger, say } = this.#deps;
    try {
      // Only a holder's release tells peers that the event is done, so be the holder again.
      if (lapsed && decline === null) await api.reserve(lease, { timeoutMs: TIMEOUT_MS });
      await api.release(lease, { decline: decline ?? undefined, timeoutMs: TIMEOUT_MS });
    } catch (error) {
      if (!isApiError(error)) throw error;
      // A request that can never be accepted is not worth repeating.
      if (![400, 404, 422].includes(error.status!)) {
        const wait = (error.retryAfterMs ?? 0) + backoffMs(tries, { random: clock.random });
        if (tries === 1) {
          const next = `trying again in ${duration(wait)}`;
          say("warning", `could not release ${lease.subject}, ${next}: ${error.message}`);
        }
        return wait;
      }
    }
    ledger.leases.forget(lease);
    return undefined;
  }
}
