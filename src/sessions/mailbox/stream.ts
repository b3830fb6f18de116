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
import { tryLock } from "../../lib/lock.ts";
import { fileSafe } from "../../lib/text.ts";
import { Doorbell } from "../../papaya/doorbell.ts";
import { socketBaseUrl } from "../../papaya/endpoints.ts";
import { EventStream } from "../../papaya/event_stream.ts";
import type { SessionDependencies } from "../dependencies.ts";
import type { EventRouter } from "./router.ts";

/** Without it the server would take our pulls for a listener's heartbeat. */
const PROCESS_ID = "papaya-hub";
const POLL_MS = 10_000;
const TAKEOVER_MS = 2500;

export class SessionStream {
  readonly #deps: SessionDependencies;
  readonly #router: EventRouter;
  readonly #onDemand: EventStream;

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
    const { connection, clock } = this.#deps;
    const path = inHome(connection.home, "sessions", `follower-${fileSafe(connection.id)}.lock`);
    for (let checkedAt = clock.now(); !signal.aborted; await sleep(clock, TAKEOVER_MS, signal)) {
      using held = tryLock(path);
      if (held) return await this.#lead(signal);
      if (clock.now() - checkedAt < POLL_MS) continue;
      checkedAt = clock.now();
      // The follower may be suspended, as by Ctrl-Z while it holds the lock.
      const stalled = checkedAt - (this.#router.position()?.readAt ?? 0) > 2 * POLL_MS;
      if (stalled) await this.catchUp().catch(this.#deps.log);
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
      onOpen: wake,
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
    const api = this.#deps.apiOf(connection, PROCESS_ID);
    return new EventStream({
      // Other processes move the position too, so it is read afresh for each pull.
      api: { pull: (_, call) => api.pull(this.#router.position()?.cursor, call) },
      since: undefined,
      intervalMs: POLL_MS,
      clock,
      signal,
      onPage: async (page) => {
        const receivedAt = clock.now();
        for (const { id, reason } of page.unusable) {
          this.#deps.log(`Passed over event ${id}: it ${reason}.`);
        }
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
