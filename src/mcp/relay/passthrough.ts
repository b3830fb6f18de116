/**
 * The stdio MCP server that hosts run.
 *
 * Every request that the host has not cancelled gets exactly one answer. Whoever answers it, a
 * relay or the signed-out stand-in, can change while the host stays.
 *
 * @module
 */

import { apiOf, type Connection } from "../../agent/connection.ts";
import { ContextSource } from "../../agent/context.ts";
import { logHook } from "../../home/hook_log.ts";
import type { HookDialect } from "../../hosts/host.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { Alarm, sleep, within } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { TERMINATION_SIGNALS } from "../../lib/platform.ts";
import type { World } from "../../lib/world.ts";
import { whoami } from "../../papaya/agent_api.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { explained } from "../upstream/failures.ts";
import * as rpc from "./message.ts";
import { ERROR_CODES, errorText, type Message, type Request } from "./message.ts";
import { HostTools } from "./host_tools.ts";
import { Relay } from "./relay.ts";
import { type Extension, HOOK_TOOL, type Reply } from "./extension.ts";
import {
  adviceAtPrompt,
  asksForStatus,
  emptyAnswer,
  signedInAnswer,
  signedOutAnswer,
} from "./signed_out.ts";
import { HostOutput, readHost } from "./stdio.ts";
import { Subscriptions } from "./subscriptions.ts";

export interface PassthroughOptions {
  /** Who to act as, by the files as they are now. */
  resolve(): Connection;
  extensionFor(connection: Connection, context: ContextSource): Extension;
  /** Stay up with no connection, a rejected token or no server, instead of failing at start. */
  staysUp: boolean;
  /** Whether this client asks for a list again when told of a change. */
  relists(clientInfo: unknown): boolean;
  /** How the host's hooks speak, if they call us. */
  dialect?: HookDialect;
  /** Whether this client started us by mistake. It is then offered nothing. */
  isUnwanted?(clientInfo: unknown): boolean;
}

interface Link {
  readonly connection: Connection;
  readonly context: ContextSource;
  readonly extension: Extension;
  /** From the host's first request on. */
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
/** For giving leases back. A host that will not wait so long kills us. */
const CLOSING_MS = 1800;
/** Papaya forgets an MCP session by itself, so ending one is not worth a wait. */
const SESSION_END_MS = 350;
const TOO_LARGE = "The message is larger than the pass-through's limit of 100 MB.";
/** How long our own requests wait for a host to list the tools. */
const STARTUP_MS = 250;
const LONGEST_RECHECK_MS = 60_000;

export class Passthrough {
  readonly #world: World;
  readonly #options: PassthroughOptions;
  readonly #output = new HostOutput();
  readonly #pending = new Map<string, AbortController>();
  readonly #answered: Alarm;
  readonly #stopped = Promise.withResolvers<void>();
  /** The first request loads the runtime's network code, so those that can wait for this do. */
  readonly #hostServed = Promise.withResolvers<void>();
  readonly #hostTools: HostTools;
  readonly #subscriptions: Subscriptions;
  #link: Link | undefined;
  /** The request that set the revision of MCP. */
  #firstRequest: Request | undefined;
  #tokenChecked: Promise<unknown> | undefined;
  /** Whether Papaya has accepted a token since we started. */
  #accepted = false;
  #rejected: { token: string; error: unknown } | undefined;
  /** Never reset, since the hosted server may keep rejecting a token that passes the check. */
  #rechecks = 0;
  #problem = "";
  /** Whether the model may still take the tools of a rejected token for working ones. */
  #rejectionUntold = false;
  #unwanted = false;

  constructor(world: World, options: PassthroughOptions) {
    this.#world = world;
    this.#options = options;
    this.#answered = new Alarm(world.clock);
    this.#hostTools = new HostTools(world.clock);
    this.#subscriptions = new Subscriptions({
      clock: world.clock,
      send: (text) => this.#output.send(text),
      follow: async (request, signal) =>
        !this.#link || await this.#relayOf(this.#link, request).follow(request, signal),
    });
  }

  /** Resolves when the host has gone. Rejects if we cannot start. */
  async serve(): Promise<void> {
    for (const signal of ["SIGINT", ...TERMINATION_SIGNALS] as const) {
      Deno.addSignalListener(signal, this.#stopped.resolve);
    }
    this.#connect({ mayFail: !this.#options.staysUp });
    this.#world.clock.after(STARTUP_MS, this.#hostServed.resolve);
    try {
      await Promise.race([this.#stopped.promise, this.#output.broken, this.#readToEnd()]);
    } finally {
      await within(this.#world.clock, CLOSING_MS, this.#disconnect());
    }
  }

  async #readToEnd(): Promise<void> {
    await readHost({
      onLine: (line) => this.#receive(line),
      onOversize: (id) => this.#refuse(id, ERROR_CODES.invalid, TOO_LARGE),
      room: () =>
        this.#pending.size < MOST_PENDING
          ? this.#output.room()
          : this.#fewer(MOST_PENDING, CROWDED_PAUSE_MS).then(() => this.#output.room()),
    });
    this.#hostServed.resolve();
    const due = Promise.all([this.#fewer(1, LINGER_MS), this.#firstRequest ?? this.#tokenChecked]);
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
    } else if (!rpc.isRequest(message)) {
      if (message.method === "notifications/cancelled") this.#cancel(message);
      else this.#link?.relay?.pass(message);
    } else if (message.method === "subscriptions/listen" && rpc.revisionOf(message)) {
      this.#subscriptions.open(message);
    } else this.#serveRequest(message);
  }

  #refuse(id: string | undefined, code: number, reason: string): void {
    this.#output.send(errorText(id, code, reason));
  }

  async #serveRequest(request: Request): Promise<void> {
    const exchange = new AbortController();
    this.#pending.set(request.id, exchange);
    const reply = await this.#answer(request, exchange.signal)
      .catch((error) => errorText(request.id, ERROR_CODES.failed, explained(error)));
    // The host asks the model once its hook is answered, and is to have the right tools by then.
    if (request.params.name === HOOK_TOOL) await this.#hostTools.relisted;
    const wanted = this.#pending.get(request.id) === exchange;
    if (wanted) {
      this.#output.send(typeof reply === "string" ? reply : reply.text);
      this.#settle(request.id);
    }
    if (request.method === "tools/list") {
      this.#hostTools.noteListed();
      this.#output.flushed().then(() => this.#hostServed.resolve());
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
    if (id !== undefined) this.#subscriptions.cancel(id);
    const exchange = id === undefined ? undefined : this.#pending.get(id);
    if (!exchange) return;
    this.#settle(id!);
    exchange.abort();
    // Hanging up is not cancelling: the server has to be told too.
    await this.#link?.relay?.pass(notice);
  }

  async #answer(request: Request, signal: AbortSignal): Promise<Reply> {
    const { id, method } = request;
    if (method === "ping") return rpc.resultText(request, {});
    this.#unwanted ||= !this.#firstRequest &&
      !!this.#options.isUnwanted?.(rpc.clientInfoOf(request));
    if (this.#unwanted) return await this.#disconnect().then(() => emptyAnswer(request));
    if (method === "tools/call") this.#hostServed.resolve();
    const opens = method === "initialize" || rpc.revisionOf(request) !== undefined;
    const link = this.#link ?? this.#connect({ mayFail: false });
    // A host probes with this, falls back on an error, and waits for seconds if nothing comes back.
    const inSession = this.#firstRequest?.method === "initialize";
    if (method === "server/discover" && (!opens || inSession || !link)) {
      return errorText(id, ERROR_CODES.unknownMethod, link ? "Method not found" : this.#problem);
    }
    if (!inSession && (method === "initialize" || method === "server/discover")) {
      this.#firstRequest = undefined;
      link?.relay?.close(signal);
      if (link) link.relay = undefined;
    }
    if (!this.#firstRequest && !opens) {
      return errorText(id, ERROR_CODES.invalid, "Send initialize first.");
    }
    this.#firstRequest ??= request;

    if (!link) return this.#signedOut(request);
    if (this.#problem && asksForStatus(request)) return signedInAnswer(request, link.connection);
    const { staysUp } = this.#options;
    try {
      return await this.#relayOf(link, request).answer(request, signal);
    } catch (error) {
      const atStart = method === "initialize";
      if (atStart && !staysUp) this.#failToStart(error);
      if (atStart ? !staysUp : !isApiError(error, 401)) throw error;
      this.#dropRejected(link, error);
      return this.#signedOut(request, explained(error));
    }
  }

  #signedOut(request: Request, problem = this.#problem): string {
    const { dialect } = this.#options;
    const told = this.#rejectionUntold && dialect && adviceAtPrompt(request, problem, dialect);
    if (told || request.method === "initialize") this.#rejectionUntold = false;
    return told || signedOutAnswer(request, problem);
  }

  #relayOf(link: Link, request: Request): Relay {
    const first = this.#firstRequest ??= request;
    return link.relay ??= new Relay(first, {
      ...link,
      output: this.#output,
      clock: this.#world.clock,
      neverFails: this.#options.staysUp,
      relists: this.#options.relists(rpc.clientInfoOf(first)),
      hostServed: this.#hostServed.promise,
      onListChanged: (list) => this.#announce(list),
    });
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
      // The rules are needed for the first call anyway, and this tries the token even if no host speaks.
      const fetched = this.#hostServed.promise.then(() =>
        link === this.#link ? context.fetch() : undefined
      );
      this.#tokenChecked = fetched.then(
        (answer) => this.#accepted ||= answer !== undefined,
        (error) => {
          if (isApiError(error, 401)) this.#dropRejected(link, error);
        },
      );
      if (this.#problem) this.#announceAll();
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
    logHook(link.connection.home, "passthrough", this.#problem);
    this.#rejectionUntold = true;
    if (this.#hostTools.wereListed) this.#announceAll();
    this.#disconnect();
    this.#awaitAcceptance(link.connection);
  }

  /** Comes back by itself if the rejection was Papaya's mistake. Never rejects. */
  async #awaitAcceptance(connection: Connection): Promise<void> {
    const rejected = this.#rejected;
    const isWanted = (): boolean => this.#rejected === rejected && !this.#link;
    while (isWanted()) {
      const waitMs = backoffMs(++this.#rechecks, { longestMs: LONGEST_RECHECK_MS });
      await sleep(this.#world.clock, waitMs);
      const accepted = isWanted() && await whoami(apiOf(connection).http).catch(() => false);
      if (!accepted || !isWanted()) continue;
      this.#rejected = undefined;
      this.#connect({ mayFail: false });
    }
  }

  #failToStart(error: unknown): void {
    // Hosts expect 1 from a server that cannot start, whatever the cause.
    this.#stopped.reject(isUserError(error) ? Object.assign(error, { exitCode: 1 }) : error);
  }

  #announceAll(): void {
    for (const list of ["tools", "prompts", "resources"]) this.#announce(list);
  }

  #announce(list: string): void {
    const first = this.#firstRequest;
    if (list === "tools" && first && this.#options.relists(rpc.clientInfoOf(first))) {
      this.#hostTools.expectRelist();
    }
    if (this.#firstRequest?.method !== "initialize") this.#subscriptions.announce(list);
    else this.#output.send(rpc.notificationText(`notifications/${list}/list_changed`));
  }

  async #disconnect(): Promise<void> {
    const link = this.#link;
    this.#link = undefined;
    const signal = AbortSignal.timeout(SESSION_END_MS);
    await Promise.allSettled([link?.extension.close?.(), link?.relay?.close(signal)]);
  }
}
