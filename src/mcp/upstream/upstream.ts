/**
 * The hosted server as the host should see it: always there, in one unbroken session.
 *
 * A forgotten session is opened again with the host's own handshake, once for all who wait. A
 * tool call is sent again only when it certainly did not run.
 *
 * @module
 */

import { retryDelayMs } from "../../lib/backoff.ts";
import { sleep } from "../../lib/clock.ts";
import { isUserError, messageOf, UserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { oneLine } from "../../lib/text.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { textAt } from "../../papaya/events.ts";
import {
  ERROR_CODES,
  errorCodeOf,
  type Message,
  ownRequest,
  type Request,
  revisionOf,
} from "../relay/message.ts";
import { handshakeRefused, isPassing, isSessionGone, neverRan } from "./failures.ts";
import { type HostedOptions, HostedSession } from "./hosted_session.ts";

/** How long a request waits for a server that is restarting, and how long a host's start does. */
const RETRY_FOR_MS = { request: 5000, handshake: 500 };
const MOST_LIST_PAGES = 100;

interface Opened {
  readonly session: HostedSession;
  /** Absent from MCP 2026-07-28 on, which has no handshake. */
  readonly handshake?: Message;
  /** Resolves when requests may follow. */
  readonly ready: Promise<void>;
  confirming(): boolean;
}

export class Upstream {
  readonly #options: HostedOptions;
  readonly #firstRequest: Request;
  /** Requests whose effect lasts for a session, and so must be made again in the next. */
  readonly #settings = new Map<string, Request>();
  #opening: Promise<Opened> | undefined;
  #current: HostedSession | undefined;

  /** `firstRequest` is the host's first request: `initialize`, or any that names its revision. */
  constructor(firstRequest: Request, options: HostedOptions) {
    this.#firstRequest = firstRequest;
    this.#options = options;
  }

  /** The server's response to `initialize` or to `server/discover`. */
  handshake(): Promise<Message> {
    const firstRequest = this.#firstRequest;
    const attempt = async (): Promise<Message> => {
      const { session, handshake } = await this.#open();
      return handshake ?? await session.request(firstRequest);
    };
    return this.#retrying(attempt, RETRY_FOR_MS.handshake);
  }

  /**
   * For a request that is safe to repeat. It does not wait for our confirmation of the handshake to
   * arrive, which saves a round trip at start. A server that minds is asked again.
   */
  async requestEarly(request: Request, signal?: AbortSignal): Promise<Message> {
    const early = await this.#opening?.then(({ session, confirming }) =>
      confirming() ? session.request(request, signal) : undefined
    ).catch(() => undefined);
    return early?.result ? early : await this.request(request, signal);
  }

  /** Aborting `signal` gives the request up. */
  async request(request: Request, signal?: AbortSignal): Promise<Message> {
    const send = (): Promise<Message> =>
      this.#retrying(() => this.#attempt(request, signal), RETRY_FOR_MS.request, signal);
    const response = await send();
    if (response.result) this.#remember(request);
    if (errorCodeOf(response) !== ERROR_CODES.headerMismatch) return response;
    // The call was not run. Its tool has arguments that belong in headers, which its listing names.
    let cursor: unknown;
    for (let page = 0; page === 0 || cursor && page < MOST_LIST_PAGES; page++) {
      const list = ownRequest("tools/list", request, { cursor });
      cursor = (await this.#attempt(list, signal)).result?.nextCursor;
    }
    return await send();
  }

  /** Relays a subscription's stream until it ends. `false` if the server has no such stream. */
  async follow(request: Request, signal: AbortSignal): Promise<boolean> {
    return (await this.#attempt(request, signal)).result !== undefined;
  }

  /** A notification or a response belongs to the session that is open, and is lost with it. */
  async send({ text }: Message): Promise<void> {
    // Without sessions, hanging up is the cancellation, and there is nothing else to send.
    if (revisionOf(this.#firstRequest)) return;
    const opened = await this.#opening;
    await opened?.ready;
    await opened?.session.send(text);
  }

  async close(signal: AbortSignal): Promise<void> {
    await this.#current?.close(signal);
  }

  async #retrying(
    attempt: () => Promise<Message>,
    forMs: number,
    signal?: AbortSignal,
  ): Promise<Message> {
    const { clock } = this.#options;
    let giveUpAt: number | undefined;
    for (let failures = 1;; failures++) {
      try {
        return await attempt();
      } catch (error) {
        const delay = retryDelayMs(error, failures, { firstMs: 100, longestMs: 1000 });
        giveUpAt ??= clock.now() + forMs;
        if (signal?.aborted || !isPassing(error) || clock.now() + delay > giveUpAt) throw error;
        await sleep(clock, delay, signal);
      }
    }
  }

  async #attempt(request: Request, signal?: AbortSignal, reopened = false): Promise<Message> {
    const { session, ready } = await this.#open();
    try {
      await ready;
      signal?.throwIfAborted();
      return await session.request(request, signal).catch((error) => {
        if (isSessionGone(error)) this.#forget(session);
        throw request.method === "tools/call" && !neverRan(error) ? uncertain(error) : error;
      });
    } catch (error) {
      const revision = revisionOf(request);
      if (revision && isApiError(error, 400)) throw revisionRefused(revision, error);
      if (reopened || !isUserError(error, "session_gone")) throw error;
      return await this.#attempt(request, signal, true);
    }
  }

  #open(): Promise<Opened> {
    return this.#opening ??= this.#initialize().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
  }

  async #initialize(): Promise<Opened> {
    const session = new HostedSession(this.#options);
    if (revisionOf(this.#firstRequest)) {
      return { session, ready: Promise.resolve(), confirming: () => false };
    }
    const handshake = await session.initialize(this.#firstRequest).catch((error) => {
      const refused = isApiError(error) && !isPassing(error) && error.status !== 401;
      throw refused ? handshakeRefused(error.message, error) : error;
    });
    if (!handshake.result) {
      const words = textAt(tryParse(handshake.text), "error", "message") ?? handshake.text;
      throw handshakeRefused(`${oneLine(words, 300).replace(/\.$/, "")}.`);
    }
    this.#current = session;
    let confirming = session.stateful;
    const confirmed = this.#confirm(session).finally(() => confirming = false);
    confirmed.catch(() => session.stateful && this.#forget(session));
    // A server that keeps no state cannot mind the order, which saves a round trip.
    const ready = session.stateful ? confirmed : Promise.resolve();
    return { session, handshake, ready, confirming: () => confirming };
  }

  async #confirm(session: HostedSession): Promise<void> {
    await session.confirm();
    if (!session.stateful) return;
    session.listen().then((forgotten) => forgotten && this.#replace(session));
    await Promise.all(
      Array.from(this.#settings.values(), (each) => session.request(each)),
    );
  }

  /** An idle host should still hear from the server. If this fails, the next request tries. */
  #replace(session: HostedSession): void {
    this.#forget(session);
    this.#open().catch(() => {});
  }

  #forget(session: HostedSession | undefined): void {
    if (!session || session !== this.#current) return;
    session.abandon();
    this.#current = this.#opening = undefined;
  }

  #remember(request: Request): void {
    const { method, params } = request;
    if (method === "logging/setLevel") this.#settings.set(method, request);
    if (method === "resources/subscribe") this.#settings.set(`uri ${params.uri}`, request);
    if (method === "resources/unsubscribe") this.#settings.delete(`uri ${params.uri}`);
  }
}

function uncertain(cause: unknown): UserError {
  const hint = isUserError(cause, "too_large")
    ? "The call was carried out. If it only reads, ask for less at a time."
    : "The call may have been carried out, so check before repeating it.";
  return new UserError(messageOf(cause), { hint, cause });
}

function revisionRefused(revision: string, cause: Error): UserError {
  return new UserError(`Papaya does not accept MCP ${revision}. ${cause.message}`, {
    hint: "Use a host that can fall back to an earlier revision.",
    cause,
  });
}
