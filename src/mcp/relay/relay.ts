/**
 * Serves a host as one connection: forwards what it sends, after checking the agent's rules.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import type { ContextSource } from "../../agent/context.ts";
import { HandshakeCache } from "../../home/handshake_cache.ts";
import { logHook } from "../../home/hook_log.ts";
import type { Clock } from "../../lib/clock.ts";
import { isRecord } from "../../lib/json.ts";
import { maskSecrets } from "../../lib/redact.ts";
import { textAt } from "../../papaya/events.ts";
import { explained } from "../upstream/failures.ts";
import {
  ERROR_CODES,
  errorText,
  exactly,
  type Fields,
  type Message,
  notificationText,
  type Request,
  resultText,
  toolResult,
  withParams,
} from "./message.ts";
import { LISTS, Startup } from "./startup.ts";
import {
  type Extension,
  HOOK_TOOL,
  type LocalTool,
  type Reply,
  takesLeaseId,
  type ToolCall,
  withLocalTools,
} from "./extension.ts";
import { statusTool } from "./signed_out.ts";
import { ACKNOWLEDGED } from "./subscriptions.ts";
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
  /** Whether the host asks for a list again when told that it has changed. */
  relists: boolean;
  /** Resolves once the network may be loaded without holding the host up. */
  hostServed: Promise<void>;
  /** `list` is `tools`, `prompts` or `resources`. */
  onListChanged(list: string): void;
}

export class Relay {
  readonly #options: RelayOptions;
  readonly #upstream: Upstream;
  readonly #startup: Startup;
  readonly #closed = new AbortController();

  /** `firstRequest` is the host's first request: `initialize`, or any that names its revision. */
  constructor(firstRequest: Request, options: RelayOptions) {
    const { connection, context, extension, output, clock } = options;
    this.#options = options;
    this.#upstream = new Upstream(firstRequest, {
      ...connection,
      clock,
      deliver: ({ method, text }) => method !== ACKNOWLEDGED && output.send(text),
      room: () => output.room(),
    });
    this.#startup = new Startup({
      ...options,
      upstream: this.#upstream,
      cache: new HandshakeCache(connection.home, connection.id),
      signal: this.#closed.signal,
      contextHash: () => context.cached()?.contentHash,
      onInstructionsChanged: extension.correctInstructions?.bind(extension),
      onFailure: (error) => this.#log(error),
    });
  }

  /** Aborting `signal` gives the request up. */
  async answer(request: Request, signal: AbortSignal): Promise<Reply> {
    const { method, params } = request;
    if (method === "tools/call") return await this.#call(request, signal);
    if (method === "server/discover") return await this.#discovery(request);
    if (method === "initialize") {
      return resultText(request, this.#extended(await this.#startup.handshake(request)));
    }
    const list = LISTS.has(method) && params.cursor === undefined
      ? await this.#startup.list(request, signal)
      : await this.#upstream.request(request, signal).then((response) =>
        method === "tools/list" && response.result ? exactly(response, "result") : response.text
      );
    if (typeof list === "string") return list;
    return resultText(
      request,
      method === "tools/list" ? withLocalTools(list, this.#tools()) : list,
    );
  }

  /** Relays a subscription's stream until it ends. `false` if Papaya has no such stream. */
  follow(request: Request, signal: AbortSignal): Promise<boolean> {
    return this.#upstream.follow(request, AbortSignal.any([signal, this.#closed.signal]));
  }

  /** Passes on a notification or a response. Never rejects. */
  async pass(message: Message): Promise<void> {
    // Each upstream session has been sent its own.
    if (message.method === "notifications/initialized") {
      const { extension, output } = this.#options;
      return extension.start?.((method, params) => {
        output.send(notificationText(method, params));
        return output.flushed();
      });
    }
    await this.#upstream.send(message).catch((error) => this.#log(error));
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#closed.abort();
    await this.#upstream.close(signal);
  }

  async #discovery(request: Request): Promise<string> {
    const found = await this.#startup.discovery();
    if (typeof found === "string") return found;
    if (found) return resultText(request, this.#extended(found));
    const reason = "Papaya offers no revision of MCP without a handshake. Send initialize.";
    return errorText(request.id, ERROR_CODES.unknownMethod, reason);
  }

  #trouble(): string | undefined {
    const { problem } = this.#startup;
    return problem && `Papaya's own tools are unavailable for now. ${problem}`;
  }

  #tools(): readonly LocalTool[] {
    const { tools } = this.#options.extension;
    const trouble = this.#trouble();
    return trouble ? [...tools, statusTool(trouble)] : tools;
  }

  #extended(handshake: Fields): Fields {
    const capabilities = isRecord(handshake.capabilities) ? handshake.capabilities : {};
    // Any list may have stood in for Papaya's, and so may change.
    const lists = ["tools", "prompts", "resources"]
      .filter((list) => list === "tools" || capabilities[list])
      .map((list) => [list, { ...capabilities[list] as Fields, listChanged: true }]);
    const instructions =
      [this.#trouble(), textAt(handshake, "instructions"), this.#options.extension.instructions?.()]
        .filter(Boolean).join("\n\n") || undefined;
    const ours = this.#options.extension.experimental;
    const experimental = ours
      ? { ...capabilities.experimental as Fields, ...ours }
      : capabilities.experimental;
    return {
      ...handshake,
      capabilities: { ...capabilities, ...Object.fromEntries(lists), experimental },
      instructions,
    };
  }

  async #call(request: Request, signal: AbortSignal): Promise<Reply> {
    const { extension, context, clock } = this.#options;
    const askedAt = clock.now();
    let call = toolCallIn(request);
    // The host waits for a hook before it asks the model, which is to see nothing out of date.
    if (call.name === HOOK_TOOL) await this.#startup.checked();
    try {
      extension.notice?.(call);
    } catch (error) {
      this.#log(error);
    }
    const local = this.#tools().find(({ name }) => name === call.name);
    if (!local || local.listing) {
      const input = (): unknown => exactly(request, "params").arguments;
      const denial = await context.denial("tools/call", call.name, input);
      if (denial) return resultText(request, toolResult(denial, { isError: true }));
    }
    const masked = maskedCall(request, extension.secrets ?? []);
    if (masked) [request, call] = [masked, toolCallIn(masked)];
    if (local) return await answerLocally(local, request, signal);

    if (takesLeaseId(call.name)) {
      request = await this.#withLeaseId(request, call);
      call = toolCallIn(request);
    }
    let response: Message | undefined;
    try {
      response = await this.#upstream.request(request, signal);
      return response.text;
    } finally {
      // The server asks the host for more, and has yet to do anything.
      const result = response?.result?.resultType === "input_required"
        ? undefined
        : response?.result;
      extension.observe?.(call, result, askedAt).catch((error) => this.#log(error));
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

/** The call with `secrets` masked in its texts, if it holds any. */
function maskedCall(request: Request, secrets: readonly string[]): Request | undefined {
  if (!secrets.some((secret) => request.text.includes(secret))) return undefined;
  const mask = (_: string, value: unknown): unknown =>
    typeof value === "string" ? maskSecrets(value, secrets) : value;
  const params = exactly(request, "params");
  const input = JSON.parse(JSON.stringify(params.arguments ?? {}, mask));
  return withParams(request, { ...params, arguments: input });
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
    if (typeof reply === "string") return resultText(request, toolResult(reply));
    return { text: resultText(request, toolResult(reply.text)), settle: reply.settle };
  } catch (error) {
    return resultText(request, toolResult(explained(error), { isError: true }));
  }
}
