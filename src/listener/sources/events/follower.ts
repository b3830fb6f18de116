/**
 * Keeps the ledger fed from the stream, and judges the pulls that fail.
 *
 * @module
 */

import { askedWaitMs } from "../../../lib/backoff.ts";
import { timestamp } from "../../../lib/clock.ts";
import { messageOf, UserError } from "../../../lib/errors.ts";
import type { EventPage } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import { EventStream } from "../../../papaya/event_stream.ts";
import type { EventDependencies } from "./dependencies.ts";
import type { Intake } from "./intake.ts";

/** Requests that may fail in a row before `--once` gives up, or a listener that is deaf does. */
export const PATIENCE = 3;

export interface StreamFollowerOptions {
  intake: Intake;
  signal: AbortSignal;
  /** Papaya routes work to a listener that pulls, so one that cannot work pulls as a session. */
  onCall(): boolean;
  onPage(page: EventPage): void;
}

export class StreamFollower {
  readonly stream: EventStream;
  /** Until a pull has worked, the token is unproven and the ledger may be out of date. */
  caughtUp = false;
  readonly #deps: EventDependencies;
  readonly #options: StreamFollowerOptions;
  #failures = { all: 0, senseless: 0 };
  #notedAtUptime = -Infinity;

  constructor(deps: EventDependencies, options: StreamFollowerOptions) {
    const { api, offCallApi, clock, ledger, limits, policy } = deps;
    this.#deps = deps;
    this.#options = options;
    this.stream = new EventStream({
      clock,
      api: {
        pull: async (...request) => {
          // Without the playbook we could neither judge an event nor work on it.
          if (!this.caughtUp) await policy.playbook();
          return await (options.onCall() ? api : offCallApi).pull(...request);
        },
      },
      since: ledger.fact("position"),
      intervalMs: limits.pollMs,
      signal: options.signal,
      onPage: (page) => this.#onPage(page),
      onFailure: (error, retryInMs) => this.#onFailure(error, retryInMs),
    });
  }

  async #onPage(page: EventPage): Promise<void> {
    const { clock, emit, ledger } = this.#deps;
    if (this.#failures.all || !this.caughtUp) emit({ type: "pulled" });
    await this.#options.intake.take(page);
    for (const event of page.unusable) emit({ type: "event_unusable", ...event });
    if (page.events.length && this.caughtUp) this.#deps.onEventsFound?.();
    if (this.#failures.all) emit({ type: "pulling_again" });
    if (this.#failures.all || clock.uptime() - this.#notedAtUptime >= 1000) {
      this.#notedAtUptime = clock.uptime();
      ledger.transaction(() => {
        ledger.setFact("lastPullAt", clock.now());
        ledger.setFact("pullProblem", undefined);
      });
    }
    this.#failures = { all: 0, senseless: 0 };
    this.caughtUp ||= !page.hasMore;
    this.#options.onPage(page);
  }

  #onFailure(error: unknown, retryInMs: number): void {
    const { clock, emit, ledger, once } = this.#deps;
    if (isApiError(error, 401)) throw error;
    const failures = this.#failures;
    // An outage ends by itself. A listener that cannot understand or store pages needs a restart.
    const outage = isApiError(error) && !(error.status! < 300);
    failures.senseless = outage ? 0 : failures.senseless + 1;
    if (failures.senseless >= PATIENCE) {
      throw new UserError(`Events cannot be read: ${messageOf(error)}`, {
        hint: "Check the address and the disk, then start the listener again.",
        code: "pull_broken",
      });
    }
    if (++failures.all >= PATIENCE && once) throw error;
    const wait = askedWaitMs(error)
      ? ` It asked for a wait, so the next pull is at ${timestamp(clock.now() + retryInMs)}.`
      : "";
    ledger.setFact("pullProblem", messageOf(error) + wait);
    // A long outage gets a line at its 1st, 2nd, 4th, 8th… failure.
    if (Number.isInteger(Math.log2(failures.all))) {
      emit({ type: "request_failed", request: "pull", error, retryInMs });
    }
  }
}
