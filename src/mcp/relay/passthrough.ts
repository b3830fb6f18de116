/**
 * The stdio MCP server that hosts run.
 *
 * Every request that the host has not cancelled gets exactly one answer. Whoever answers it, a
 * relay or the signed-out stand-in, can change while the host stays.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import { ContextSource } from "../../agent/context_source.ts";
import { Alarm, within } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { TERMINATION_SIGNALS } from "../../lib/platform.ts";
import type { World } from "../../lib/world.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { explained } from "../upstream/failures.ts";
import * as rpc from "./message.ts";
import { ERROR_CODES, errorText, type Message, type Request } from "./message.ts";
import { Relay } from "./relay.ts";
import type { Extension, Reply } from "./extension.ts";
import { asksForStatus, signedInAnswer, signedOutAnswer } from "./signed_out.ts";
import { HostOutput, readHost } from "./stdio.ts";

export interface PassthroughOptions {
  /** Who to act as, by the files as they are now. */
  resolve(): Connection;
  extensionFor(connection: Connection, context: ContextSource): Extension;
  /** Stay up with no connection, a rejected token or no server, instead of failing at start. */
  staysUp: boolean;
}

interface Link {
  readonly connection: Connection;
  readonly context: ContextSource;
  readonly extension: Extension;
  /** From the host's `initialize` on. */
  relay?: Relay;
}

/**
 * With this many requests unanswered, reading slows down. It cannot stop: what they are waiting for,
 * their cancellation or the end of our input may be next in line.
 */
const MOST_PENDING = 500;
const CROWDED_PAUSE_MS = 500;
/** For answers still due when our input closes, as it does at once in a shell pipeline. */
const LINGER_MS = 1000;
/** A host that has signalled us waits about half a second. */
const CLOSING_MS = 350;

export class Passthrough {
  readonly #world: World;
  readonly #options: PassthroughOptions;
  readonly #output = new HostOutput();
  readonly #pending = new Map<string, AbortController>();
  readonly #answered: Alarm;
  readonly #stopped = Promise.withResolvers<void>();
  #link: Link | undefined;
  #hello: Request | undefined;
  #tokenChecked: Promise<unknown> | undefined;
  /** Whether Papaya has accepted a token since we started. */
  #accepted = false;
  #rejected: { token: string; error: unknown } | undefined;
  #problem = "";

  constructor(world: World, options: PassthroughOptions) {
    this.#world = world;
    this.#options = options;
    this.#answered = new Alarm(world.clock);
  }

  /** Resolves when the host has gone. Rejects if we cannot start. */
  async serve(): Promise<void> {
    for (const signal of ["SIGINT", ...TERMINATION_SIGNALS] as const) {
      Deno.addSignalListener(signal, this.#stopped.resolve);
    }
    this.#connect({ mayFail: !this.#options.staysUp });
    try {
      await Promise.race([this.#stopped.promise, this.#output.broken, this.#readToEnd()]);
    } finally {
      await within(this.#world.clock, CLOSING_MS, this.#disconnect());
    }
  }

  async #readToEnd(): Promise<void> {
    await readHost({
      onLine: (line) => this.#receive(line),
      onOversize: (id) => this.#refuse(id, ERROR_CODES.invalid, `The message is ${rpc.TOO_LARGE}.`),
      room: () =>
        this.#pending.size < MOST_PENDING
          ? this.#output.room()
          : this.#fewer(MOST_PENDING, CROWDED_PAUSE_MS).then(() => this.#output.room()),
    });
    const due = Promise.all([this.#fewer(1, LINGER_MS), this.#hello ?? this.#tokenChecked]);
    await within(this.#world.clock, LINGER_MS, due.then(() => this.#output.flushed()));
  }

  /** Waits, for `ms` at most, until fewer requests are unanswered. */
  async #fewer(than: number, ms: number): Promise<void> {
    const { clock, signal } = this.#world;
    for (const end = clock.uptime() + ms; this.#pending.size >= than && clock.uptime() < end;) {
      await this.#answered.wait(end - clock.uptime(), signal);
    }
  }

  #receive(line: string): void {
    const message = rpc.parseMessage(line);
    if (!message) {
      const code = ERROR_CODES[tryParse(line) === undefined ? "unparsable" : "invalid"];
      this.#refuse(undefined, code, "Each line must be one JSON-RPC message.");
    } else if (rpc.isRequest(message)) this.#serveRequest(message);
    else if (message.method === "notifications/cancelled") this.#cancel(message);
    else this.#link?.relay?.pass(message);
  }

  #refuse(id: string | undefined, code: number, reason: string): void {
    this.#output.send(errorText(id, code, reason));
  }

  async #serveRequest(request: Request): Promise<void> {
    const exchange = new AbortController();
    this.#pending.set(request.id, exchange);
    const reply = await this.#answer(request, exchange)
      .catch((error) => errorText(request.id, ERROR_CODES.failed, explained(error)));
    const wanted = this.#pending.get(request.id) === exchange;
    if (wanted) {
      this.#output.send(typeof reply === "string" ? reply : reply.text);
      this.#settle(request.id);
    }
    if (typeof reply === "string") return;
    await this.#output.flushed().then((written) => reply.settle(wanted && written))
      .catch((error) => this.#world.stderr.line(explained(error)));
  }

  #settle(id: string): void {
    this.#pending.delete(id);
    this.#answered.ring();
  }

  async #cancel(notice: Message): Promise<void> {
    const id = rpc.idText(notice.params.requestId, () => rpc.exactly(notice, "params").requestId);
    const exchange = id === undefined ? undefined : this.#pending.get(id);
    if (!exchange) return;
    this.#settle(id!);
    exchange.abort();
    // Hanging up is not cancelling: the server has to be told too.
    await this.#link?.relay?.pass(notice);
  }

  async #answer(request: Request, exchange: AbortController): Promise<Reply> {
    const { id, method } = request;
    // A host probes with this for a newer protocol, and waits for seconds if nothing comes back.
    if (method === "server/discover") {
      return errorText(id, ERROR_CODES.unknownMethod, "Method not found");
    }
    if (method === "ping") return rpc.resultText(id, {});
    const hello = this.#hello ??= method === "initialize" ? request : undefined;
    if (!hello) return errorText(id, ERROR_CODES.invalid, "Send initialize first.");

    const link = this.#link ?? this.#connect({ mayFail: false });
    if (!link) return signedOutAnswer(request, this.#problem);
    if (this.#problem && asksForStatus(request)) return signedInAnswer(request, link.connection);
    const { clock } = this.#world;
    const neverFails = this.#options.staysUp;
    link.relay ??= new Relay(hello, { ...link, output: this.#output, clock, neverFails });
    try {
      return await link.relay.answer(request, exchange);
    } catch (error) {
      const atStart = request === hello;
      if (atStart && !neverFails) this.#failToStart(error);
      if (atStart ? !neverFails : !isApiError(error, 401)) throw error;
      this.#dropRejected(link, error);
      return signedOutAnswer(request, explained(error));
    }
  }

  #connect({ mayFail }: { mayFail: boolean }): Link | undefined {
    try {
      const connection = this.#options.resolve();
      if (connection.credentials.token() === this.#rejected?.token) throw this.#rejected.error;
      const context = new ContextSource(connection, this.#world.clock);
      const link = {
        connection,
        context,
        extension: this.#options.extensionFor(connection, context),
      };
      // The rules are needed for the first call anyway, and this tries the token before any host has spoken.
      this.#tokenChecked = context.fetch().then(() => this.#accepted = true, (error) => {
        if (isApiError(error, 401)) this.#dropRejected(link, error);
      });
      if (this.#problem) this.#announceLists();
      return this.#link = link;
    } catch (error) {
      if (mayFail) throw error;
      this.#problem = explained(error);
      return undefined;
    }
  }

  #dropRejected(link: Link, error: unknown): void {
    if (link !== this.#link) return;
    if (!this.#accepted && !this.#options.staysUp) return this.#failToStart(error);
    this.#rejected = { token: link.connection.credentials.token(), error };
    this.#problem = explained(error);
    this.#disconnect();
  }

  #failToStart(error: unknown): void {
    // Hosts expect 1 from a server that cannot start, whatever the cause.
    this.#stopped.reject(isUserError(error) ? Object.assign(error, { exitCode: 1 }) : error);
  }

  #announceLists(): void {
    for (const list of this.#hello ? ["tools", "prompts", "resources"] : []) {
      this.#output.send(rpc.notificationText(`notifications/${list}/list_changed`));
    }
  }

  async #disconnect(): Promise<void> {
    const link = this.#link;
    this.#link = undefined;
    const signal = AbortSignal.timeout(CLOSING_MS);
    await Promise.allSettled([link?.extension.close?.(), link?.relay?.close(signal)]);
  }
}
