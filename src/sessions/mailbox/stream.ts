/**
 * Reading the agent's stream for the sessions of one connection, with no daemon.
 *
 * Whoever holds the connection's lock follows the stream for all, and the lock passes on when that
 * process ends. Nothing here acks, declares or claims a job: those are a listener's.
 *
 * @module
 */

import { join } from "pathe";
import { apiOf, type Connection } from "../../agent/connection.ts";
import type { ContextSource } from "../../agent/context_source.ts";
import { logHook } from "../../home/hook_log.ts";
import { type Clock, sleep } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { messageOf } from "../../lib/errors.ts";
import { tryLock } from "../../lib/lock.ts";
import { fileSafe } from "../../lib/text.ts";
import { Doorbell } from "../../papaya/doorbell.ts";
import { socketBaseUrl } from "../../papaya/endpoints.ts";
import { EventStream } from "../../papaya/event_stream.ts";
import { sessionsFolder } from "../conversation/store.ts";
import type { EventRouter } from "./items.ts";

export interface StreamOptions {
  connection: Connection;
  context: ContextSource;
  clock: Clock;
  env: Env;
}

/** Without it the server would take our pulls for a listener's heartbeat. */
const PROCESS_ID = "papaya-hub";
const POLL_MS = 10_000;
const TAKEOVER_MS = 250;

export class SessionStream {
  readonly #options: StreamOptions;
  readonly #sorter: EventRouter;
  readonly #onDemand: EventStream;

  constructor(sorter: EventRouter, options: StreamOptions) {
    this.#sorter = sorter;
    this.#options = options;
    this.#onDemand = this.#stream(new AbortController().signal);
  }

  /** Resolves once the inbox reflects every event that existed at this call. */
  catchUp(): Promise<void> {
    return this.#onDemand.catchUp();
  }

  /** Follows the stream, or stands by to, until `signal` aborts. */
  async attend(signal: AbortSignal): Promise<void> {
    const { connection, clock } = this.#options;
    const path = join(sessionsFolder(connection.home), `follower-${fileSafe(connection.id)}.lock`);
    for (let checkedAt = clock.now(); !signal.aborted; await sleep(clock, TAKEOVER_MS, signal)) {
      using turn = tryLock(path);
      if (turn) return await this.#follow(signal);
      if (clock.now() - checkedAt < POLL_MS) continue;
      checkedAt = clock.now();
      // The follower may be suspended, as by Ctrl-Z, with the lock in its hand.
      const neglected = checkedAt - (this.#sorter.position()?.readAt ?? 0) > 2 * POLL_MS;
      if (neglected) await this.catchUp().catch((error) => this.#log(error));
    }
  }

  async #follow(wanted: AbortSignal): Promise<void> {
    const { connection, clock, env } = this.#options;
    const done = new AbortController();
    const signal = AbortSignal.any([wanted, done.signal]);
    const stream = this.#stream(signal);
    const wake = (): void => stream.wake();
    const doorbell = new Doorbell({
      ...connection,
      socketBase: socketBaseUrl(env, connection.apiUrl),
      clock,
      onOpen: wake,
      onEvents: wake,
    });
    const renewAfterSleep = async (): Promise<void> => {
      for (let before = clock.now(); !signal.aborted; before = clock.now()) {
        await sleep(clock, POLL_MS, signal);
        if (clock.now() - before > 2 * POLL_MS) doorbell.reopen();
      }
    };
    try {
      await Promise.all([stream.follow(), doorbell.run(signal), renewAfterSleep()]);
    } finally {
      done.abort();
    }
  }

  #stream(signal: AbortSignal): EventStream {
    const { connection, context, clock } = this.#options;
    const api = apiOf(connection, PROCESS_ID);
    return new EventStream({
      // Other processes move the position too, so it is read afresh for each pull.
      api: { pull: (_, call) => api.pull(this.#sorter.position()?.cursor, call) },
      since: undefined,
      intervalMs: POLL_MS,
      clock,
      signal,
      onPage: async (page) => {
        const receivedAt = clock.now();
        const known = page.events.length ? await context.current("inbox") : undefined;
        this.#sorter.apply(page, known?.playbook ?? {}, receivedAt);
      },
      onFailure: (error) => this.#log(error),
    });
  }

  #log(error: unknown): void {
    logHook(this.#options.connection.home, "inbox", messageOf(error));
  }
}
