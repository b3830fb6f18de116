/**
 * Gives leases back, and keeps trying until Papaya has heard.
 *
 * @module
 */

import { eventIdIn } from "../../../agent/leases/ids.ts";
import { retryDelayMs } from "../../../lib/backoff.ts";
import { sleep } from "../../../lib/clock.ts";
import type { LeaseKey } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { LeaseNotice } from "../../../papaya/events.ts";
import type { Release } from "../../retry_policy.ts";
import type { EventDependencies } from "./dependencies.ts";

/** Short, so that an exit is not held up. What is left is released at the next start. */
const QUICK = { timeoutMs: 5000 };
const UNANSWERED_KEPT = 100;

export class Releaser {
  readonly #deps: EventDependencies;
  readonly #signal: AbortSignal;
  readonly #retrying = new Set<LeaseKey>();
  /** The ids of the latest bids that got no answer. */
  readonly #unanswered = new Set<string>();

  /** `signal` ends the retries, but not a first try. */
  constructor(deps: EventDependencies, signal: AbortSignal) {
    this.#deps = deps;
    this.#signal = signal;
  }

  /** Nothing else may act on these: a hand-back that is tried again would end a newer lease. */
  get retrying(): string[] {
    return Array.from(this.#retrying, ({ subject }) => subject);
  }

  /** Papaya may yet carry such a bid out, after we have given its lease up. */
  noteUnanswered({ sessionId }: LeaseKey): void {
    const ids = this.#unanswered.add(sessionId);
    if (ids.size > UNANSWERED_KEPT) ids.delete(ids.values().next().value!);
  }

  /** Puts a lease that such a bid won back in the ledger, so that it is released and does not expire. */
  hear({ subject, reason, holderSession: sessionId = "" }: LeaseNotice): void {
    if (reason !== undefined || !this.#unanswered.has(sessionId)) return;
    const { leases } = this.#deps.ledger;
    if (leases.all().some((lease) => lease.sessionId === sessionId)) return;
    leases.note({ subject, sessionId }, eventIdIn(sessionId) ?? 0);
  }

  /**
   * Resolves after the first try. `lapsed` says that the lease may have ended already, in which
   * case a plain release would tell nobody.
   */
  async release(lease: LeaseKey, release: Release, lapsed = false): Promise<void> {
    const wait = await this.#try(lease, release, lapsed, 1);
    // A failure of the ledger here also fails the listener's next write, which reports it.
    if (wait !== undefined) this.#retry(lease, release, wait).catch(() => {});
  }

  async #retry(lease: LeaseKey, release: Release, firstWaitMs: number): Promise<void> {
    this.#retrying.add(lease);
    for (let wait: number | undefined = firstWaitMs, tries = 2; wait !== undefined; tries++) {
      await sleep(this.#deps.clock, wait, this.#signal);
      if (this.#signal.aborted) return;
      wait = await this.#try(lease, release, true, tries);
    }
    this.#retrying.delete(lease);
  }

  /** Returns how long to wait before trying again, if that is needed. */
  async #try(
    lease: LeaseKey,
    release: Release,
    lapsed: boolean,
    tries: number,
  ): Promise<number | undefined> {
    const { api, clock, emit, ledger } = this.#deps;
    const { subject } = lease;
    const decline = release.as === "plain" ? undefined : release.reason;
    try {
      // Only a holder's release tells peers that the event is done, so be the holder again.
      if (lapsed && decline === undefined) await api.reserve(lease, QUICK);
      await api.release(lease, { ...QUICK, decline });
      if (release.as === "handed_back" && subject.startsWith("work_item:")) {
        await api.handBack(subject, QUICK);
      }
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (lapsed) this.noteUnanswered(lease);
      // A request that can never be accepted is not worth repeating.
      if (![400, 404, 405, 422].includes(error.status!)) {
        const retryInMs = retryDelayMs(error, tries, { random: clock.random });
        if (tries === 1) {
          emit({ type: "request_failed", request: "release", about: subject, error, retryInMs });
        }
        return retryInMs;
      }
    }
    ledger.leases.forget(lease);
    return undefined;
  }
}
