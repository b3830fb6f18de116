/**
 * Serves a host as one connection: forwards what it sends, after checking the agent's rules.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import type { ContextSource } from "../../agent/context_source.ts";
import { HandshakeCache } from "../../home/handshake_cache.ts";
import { logHook } from "../../home/hook_log.ts";
import type { Clock } from "../../lib/clock.ts";
import { isRecord } from "../../lib/json.ts";
import { textAt } from "../../papaya/events.ts";
import { explained } from "../upstream/failures.ts";
import {
  exactly,
  type Fields,
  type Message,
  notificationText,
  type Request,
  resultText,
  toolResult,
  withParams,
} from "./message.ts";
import { LISTS, Opening } from "./opening.ts";
import {
  type Extension,
  type LocalTool,
  type Reply,
  takesLeaseId,
  type ToolCall,
  withLocalTools,
} from "./extension.ts";
import type { HostOutput } from "./stdio.ts";
import { Upstream } from "../upstream/upstream.ts";

export interface RelayOptions {
  connection: Connection;
  context: ContextSource;
  extension: Extension;
  output: HostOutput;
  clock: Clock;
  /** Answer the handshake even if Papaya has never been reached. */
  neverFails: boolean;
}

export class Relay {
  readonly #options: RelayOptions;
  readonly #upstream: Upstream;
  readonly #opening: Opening;
  readonly #closed = new AbortController();

  /** `hello` is the host's `initialize`. */
  constructor(hello: Request, options: RelayOptions) {
    const { connection, output, clock, neverFails } = options;
    this.#options = options;
    this.#upstream = new Upstream(hello, {
      ...connection,
      clock,
      deliver: ({ text }) => output.send(text),
      room: () => output.room(),
    });
    this.#opening = new Opening({
      upstream: this.#upstream,
      cache: new HandshakeCache(connection.home, connection.id),
      clock,
      neverFails,
      signal: this.#closed.signal,
      onListChanged: (list) => output.send(notificationText(`notifications/${list}/list_changed`)),
      onFailure: (error) => this.#log(error),
    });
  }

  /** Aborting `exchange` gives the request up. */
  async answer(request: Request, exchange: AbortController): Promise<Reply> {
    const { id, method, params } = request;
    if (method === "tools/call") return await this.#call(request, exchange);
    if (method === "initialize") return resultText(id, await this.#greeting(request));
    const list = LISTS.has(method) && params.cursor === undefined
      ? await this.#opening.list(request, exchange)
      : await this.#upstream.request(request, exchange).then((response) =>
        method === "tools/list" && response.result ? exactly(response, "result") : response.text
      );
    if (typeof list === "string") return list;
    const { tools } = this.#options.extension;
    return resultText(id, method === "tools/list" ? withLocalTools(list, tools) : list);
  }

  /** Passes on a notification or a response. Never rejects. */
  async pass(message: Message): Promise<void> {
    // Each upstream session has been sent its own.
    if (message.method === "notifications/initialized") return;
    await this.#upstream.send(message).catch((error) => this.#log(error));
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#closed.abort();
    await this.#upstream.close(signal);
  }

  async #greeting(hello: Request): Promise<Fields> {
    const greeting = await this.#opening.greeting(hello);
    const capabilities = isRecord(greeting.capabilities) ? greeting.capabilities : {};
    const tools = { ...capabilities.tools as Fields, listChanged: true };
    const instructions =
      [textAt(greeting, "instructions"), this.#options.extension.instructions?.()]
        .filter(Boolean).join("\n\n") || undefined;
    return { ...greeting, capabilities: { ...capabilities, tools }, instructions };
  }

  async #call(request: Request, exchange: AbortController): Promise<Reply> {
    const { extension, context, clock } = this.#options;
    const askedAt = clock.now();
    let call = toolCallIn(request);
    try {
      extension.notice?.(call);
    } catch (error) {
      this.#log(error);
    }
    const local = extension.tools.find(({ name }) => name === call.name);
    if (!local || local.listing) {
      const input = (): unknown => exactly(request, "params").arguments;
      const denial = await context.denial("tools/call", call.name, input);
      if (denial) return resultText(request.id, toolResult(denial, { isError: true }));
    }
    if (local) return await answerLocally(local, request, exchange.signal);

    if (takesLeaseId(call.name)) {
      request = await this.#withLeaseId(request, call);
      call = toolCallIn(request);
    }
    let response: Message | undefined;
    try {
      response = await this.#upstream.request(request, exchange);
      return response.text;
    } finally {
      extension.observe?.(call, response?.result, askedAt).catch((error) => this.#log(error));
    }
  }

  async #withLeaseId(request: Request, call: ToolCall): Promise<Request> {
    try {
      const session_id = await this.#options.extension.leaseId(call);
      if (session_id === call.input.session_id) return request;
      const params = exactly(request, "params");
      const input = { ...params.arguments as Fields, session_id };
      return withParams(request, { ...params, arguments: input });
    } catch (error) {
      this.#log(error);
      return request;
    }
  }

  #log(error: unknown): void {
    logHook(this.#options.connection.home, "passthrough", explained(error));
  }
}

function toolCallIn({ params }: Request): ToolCall {
  return {
    name: String(params.name),
    input: isRecord(params.arguments) ? params.arguments : {},
    meta: isRecord(params._meta) ? params._meta : {},
  };
}

async function answerLocally(
  tool: LocalTool,
  request: Request,
  signal: AbortSignal,
): Promise<Reply> {
  try {
    const reply = await tool.call(toolCallIn(request).input, signal);
    if (typeof reply === "string") return resultText(request.id, toolResult(reply));
    return { text: resultText(request.id, toolResult(reply.text)), settle: reply.settle };
  } catch (error) {
    return resultText(request.id, toolResult(explained(error), { isError: true }));
  }
}
