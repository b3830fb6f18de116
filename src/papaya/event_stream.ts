/**
 * Follows the agent's event stream: every event once, in order, a page at a time.
 *
 * The position moves only after `onPage` has returned, so a page that could not be stored is
 * fetched again. Nothing here acks.
 *
 * @module
 */

import { askedWaitMs, backoffMs } from "../lib/backoff.ts";
import { Alarm, type Clock, sleep } from "../lib/clock.ts";
import type { AgentApi, EventPage } from "./agent_api.ts";

export interface EventStreamOptions {
  api: Pick<AgentApi, "pull">;
  clock: Clock;
  /** The last event already seen. Without it the server resumes from the connection's ack. */
  since: number | undefined;
  /** Read before each wait. */
  intervalMs: number;
  /** Ends the following, and any pull under way. */
  signal: AbortSignal;
  /** Gets every page, empty ones too. */
  onPage(page: EventPage): void | Promise<void>;
  /** Told of each failed pull of `follow()`, which ends if this throws. */
  onFailure(error: unknown, retryInMs: number): void;
}

export class EventStream {
  readonly #options: EventStreamOptions;
  readonly #alarm: Alarm;
  #position: number | undefined;
  #current: Promise<void> | undefined;
  #next: Promise<void> | undefined;

  constructor(options: EventStreamOptions) {
    this.#options = options;
    this.#alarm = new Alarm(options.clock);
    this.#position = options.since;
  }

  /** Asks for a pull now rather than at the next interval. */
  wake(): void {
    this.#alarm.ring();
  }

  /** Resolves once every event that existed at this call has gone to `onPage`. */
  catchUp(): Promise<void> {
    if (!this.#current) {
      return this.#current = this.#readToHead().finally(() => this.#current = undefined);
    }
    // The read under way may have passed the head already. All who ask meanwhile share one more.
    return this.#next ??= this.#current.catch(() => {}).then(() => {
      this.#next = undefined;
      return this.#current ?? this.catchUp();
    });
  }

  /** Pulls at once, then on each `wake()` and interval, until the signal aborts. */
  async follow(): Promise<void> {
    const { clock, signal, onFailure } = this.#options;
    for (let failures = 0; !signal.aborted;) {
      try {
        await this.catchUp();
        failures = 0;
        await this.#alarm.wait(this.#options.intervalMs, signal);
      } catch (error) {
        if (signal.aborted) return;
        const asked = askedWaitMs(error);
        const delay = backoffMs(++failures, { random: clock.random });
        onFailure(error, asked + delay);
        // A doorbell may cut our own back-off short, but not the wait that the server asked for.
        if (asked) await sleep(clock, asked, signal);
        await this.#alarm.wait(delay, signal);
      }
    }
  }

  async #readToHead(): Promise<void> {
    const { api, signal, onPage } = this.#options;
    for (let more = true; more;) {
      const page = await api.pull(this.#position, { signal });
      await onPage(page);
      this.#position = page.position;
      more = page.hasMore;
    }
  }
}
