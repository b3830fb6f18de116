/**
 * The hosted server as the host should see it: always there, in one unbroken session.
 *
 * A forgotten session is opened again with the host's own handshake, once for all who wait. A
 * tool call is sent again only when it certainly did not run.
 *
 * @module
 */

import { backoffMs } from "../../lib/backoff.ts";
import { sleep } from "../../lib/clock.ts";
import { isUserError, messageOf, UserError } from "../../lib/errors.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { isPassing, neverRan } from "./failures.ts";
import { type HostedOptions, HostedSession } from "./hosted_session.ts";
import type { Message, Request } from "../relay/message.ts";

/** How long a request waits for a server that is restarting. */
const RETRY_FOR_MS = 5000;

interface Opened {
  readonly session: HostedSession;
  readonly greeting: Message;
  /** Resolves when requests may follow. */
  readonly ready: Promise<void>;
  confirming(): boolean;
}

export class Upstream {
  readonly #options: HostedOptions;
  readonly #hello: Request;
  /** Requests whose effect lasts for a session, and so must be made again in the next. */
  readonly #settings = new Map<string, Request>();
  #opening: Promise<Opened> | undefined;
  #current: HostedSession | undefined;

  /** `hello` is the host's `initialize`. */
  constructor(hello: Request, options: HostedOptions) {
    this.#hello = hello;
    this.#options = options;
  }

  /** The server's response to the handshake. One attempt. */
  async greeting(): Promise<Message> {
    return (await this.#open()).greeting;
  }

  /**
   * For a request that is safe to repeat. It does not wait for our confirmation of the handshake to
   * arrive, which saves a round trip at start. A server that minds is asked again.
   */
  async requestEarly(request: Request, exchange: AbortController): Promise<Message> {
    const early = await this.#opening?.then(({ session, confirming }) =>
      confirming() ? session.request(request, exchange) : undefined
    ).catch(() => undefined);
    return early?.result ? early : await this.request(request, exchange);
  }

  async request(request: Request, exchange: AbortController): Promise<Message> {
    const { clock } = this.#options;
    let giveUpAt: number | undefined;
    let reopened = false;
    for (let failures = 1;; failures++) {
      let session: HostedSession | undefined;
      try {
        const opened = await this.#open();
        await opened.ready;
        exchange.signal.throwIfAborted();
        session = opened.session;
        const response = await session.request(request, exchange);
        if (response.result) this.#remember(request);
        return response;
      } catch (error) {
        if (isUserError(error, "session_gone") && !reopened) {
          reopened = true;
          this.#forget(session);
          continue;
        }
        if (session && request.method === "tools/call" && !neverRan(error)) throw uncertain(error);
        const asked = isApiError(error) ? error.retryAfterMs : undefined;
        const delay = asked || backoffMs(failures, { firstMs: 100, longestMs: 1000 });
        giveUpAt ??= clock.now() + RETRY_FOR_MS;
        if (exchange.signal.aborted || !isPassing(error) || clock.now() + delay > giveUpAt) {
          throw error;
        }
        await sleep(clock, delay, exchange.signal);
      }
    }
  }

  /** A notification or a response belongs to the session that is open, and is lost with it. */
  async send({ text }: Message): Promise<void> {
    const opened = await this.#opening;
    await opened?.ready;
    await opened?.session.send(text);
  }

  async close(signal: AbortSignal): Promise<void> {
    await this.#current?.close(signal);
  }

  #open(): Promise<Opened> {
    return this.#opening ??= this.#shakeHands().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
  }

  async #shakeHands(): Promise<Opened> {
    const session = new HostedSession(this.#options);
    const greeting = await session.initialize(this.#hello);
    if (!greeting.result) {
      throw new UserError(`Papaya refused the MCP handshake: ${greeting.text.slice(0, 300)}`, {
        hint: "Update the host or papaya-agent, then try again.",
      });
    }
    this.#current = session;
    let confirming = session.stateful;
    const confirmed = this.#confirm(session).finally(() => confirming = false);
    confirmed.catch(() => session.stateful && this.#forget(session));
    // A server that keeps no state cannot mind the order, which saves a round trip.
    const ready = session.stateful ? confirmed : Promise.resolve();
    return { session, greeting, ready, confirming: () => confirming };
  }

  async #confirm(session: HostedSession): Promise<void> {
    await session.confirm();
    if (!session.stateful) return;
    session.listen().then((forgotten) => forgotten && this.#replace(session));
    await Promise.all(
      Array.from(this.#settings.values(), (each) => session.request(each, new AbortController())),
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
  return new UserError(messageOf(cause), {
    hint: "The call may have been carried out, so check before repeating it.",
    cause,
  });
}
