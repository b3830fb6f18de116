/**
 * Reading the agent's stream for the sessions of one connection, with no daemon.
 *
 * Whoever holds the connection's lock follows the stream for all, and the lock passes on when that
 * process ends. Nothing here acks, declares or claims a job: those are a listener's.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { sleep } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { lockWhenFree } from "../../lib/lock.ts";
import { fileSafe } from "../../lib/text.ts";
import { Doorbell } from "../../papaya/doorbell.ts";
import { socketBaseUrl } from "../../papaya/endpoints.ts";
import { EventStream } from "../../papaya/event_stream.ts";
import type { SessionDependencies } from "../dependencies.ts";
import type { EventRouter } from "./router.ts";

/** Without it the server would take our pulls for a listener's heartbeat. */
const PROCESS_ID = "papaya-hub";
/** While the doorbell's socket is open, a poll only finds out whether it has gone dead. */
const POLL_MS = { withDoorbell: 20_000, without: 10_000 };
const STALLED_MS = POLL_MS.withDoorbell + 3000;

export class SessionStream {
  readonly #deps: SessionDependencies;
  readonly #router: EventRouter;
  readonly #onDemand: EventStream;
  #hasDoorbell = false;

  constructor(router: EventRouter, deps: SessionDependencies) {
    this.#router = router;
    this.#deps = deps;
    this.#onDemand = this.#stream(new AbortController().signal);
  }

  /** Resolves once the inbox reflects every event that existed at this call. */
  catchUp(): Promise<void> {
    return this.#onDemand.catchUp();
  }

  /** Follows the stream, or stands by to, until `signal` aborts. */
  async follow(signal: AbortSignal): Promise<void> {
    const { connection } = this.#deps;
    const path = inHome(connection.home, "sessions", `follower-${fileSafe(connection.id)}.lock`);
    const leading = new AbortController();
    this.#standBy(AbortSignal.any([signal, leading.signal])).catch(this.#deps.log);
    using held = await lockWhenFree(path, signal).finally(() => leading.abort());
    if (held) await this.#lead(signal);
  }

  /** The follower may be suspended, as by Ctrl-Z while it holds the lock. */
  async #standBy(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#deps;
    while (await sleep(clock, POLL_MS.without, signal), !signal.aborted) {
      const stalled = clock.now() - (this.#router.position()?.readAt ?? 0) > STALLED_MS;
      if (stalled) await this.catchUp().catch(log);
    }
  }

  async #lead(wanted: AbortSignal): Promise<void> {
    const { connection, clock, env } = this.#deps;
    const done = new AbortController();
    const signal = AbortSignal.any([wanted, done.signal]);
    const stream = this.#stream(signal, () => void doorbell.expectRing());
    const wake = (): void => stream.wake();
    const doorbell: Doorbell = new Doorbell({
      ...connection,
      socketBase: socketBaseUrl(env, connection.apiUrl),
      clock,
      onOpen: () => {
        this.#hasDoorbell = true;
        wake();
      },
      onClose: () => this.#hasDoorbell = false,
      onEvents: wake,
    });
    try {
      await Promise.all([stream.follow(), doorbell.run(signal)]);
    } finally {
      done.abort();
    }
  }

  #stream(signal: AbortSignal, onEventsFound?: () => void): EventStream {
    const { connection, context, clock } = this.#deps;
    const pollMs = (): number => POLL_MS[this.#hasDoorbell ? "withDoorbell" : "without"];
    const api = this.#deps.apiOf(connection, PROCESS_ID);
    return new EventStream({
      // Other processes move the position too, so it is read afresh for each pull.
      api: { pull: (_, call) => api.pull(this.#router.position()?.cursor, call) },
      since: undefined,
      get intervalMs() {
        return pollMs();
      },
      clock,
      signal,
      onPage: async (page) => {
        const receivedAt = clock.now();
        if (page.events.length) onEventsFound?.();
        const known = page.events.length ? await context.current("inbox") : undefined;
        this.#router.apply(page, known?.playbook ?? {}, receivedAt);
      },
      onFailure: (error) => {
        if (isUserError(error, "inbox_deleted")) throw error;
        this.#deps.log(error);
      },
    });
  }
}
