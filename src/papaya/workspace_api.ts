/**
 * A workspace's channels, and the outside services that are connected to it.
 *
 * Answers are passed on to a model as they came, so their numbers are kept exact.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, isTooDeep, parseExact } from "../lib/json.ts";
import { lenient, maybeText } from "../lib/schema.ts";
import { type CallOptions, type Http, route } from "./http.ts";

const jsonSchema = lenient(z.record(z.string(), z.unknown()));
const catalogueSchema = z.array(z.object({
  connected: z.optional(z.unknown()),
  tools: lenient(z.array(z.object({
    provider: maybeText,
    name: maybeText,
    prefixed_name: maybeText,
    description: maybeText,
    input_schema: jsonSchema,
    output_schema: jsonSchema,
  }))),
}));
const relayed = { parse: parseExact, schema: z.custom((value) => !isTooDeep(value)) };

export interface ServiceTool {
  readonly provider: string;
  readonly name: string;
  /** The name that a model sees, such as `github__list_issues`. */
  readonly prefixedName: string;
  readonly description?: string;
  readonly inputSchema?: Record<string, unknown>;
  readonly outputSchema?: Record<string, unknown>;
}

export class WorkspaceApi {
  readonly #http: Http;
  readonly #base: string;
  readonly #options: CallOptions;

  constructor(http: Http, workspaceId: string, options: CallOptions = {}) {
    this.#http = http;
    this.#base = route`/workspaces/${workspaceId}`;
    this.#options = { ...options, ...relayed };
  }

  /** The agent and connection behind the token, in the older form that `papaya_whoami` relays. */
  me(): Promise<unknown> {
    return this.#http.request("GET", "/agent-client/me", this.#options);
  }

  channels(): Promise<unknown> {
    return this.#http.request("GET", `${this.#base}/channels`, this.#options);
  }

  messages(
    channelId: string,
    query: { limit: number; before_id?: string; parent_id?: string },
  ): Promise<unknown> {
    return this.#http.request("GET", this.#messagesOf(channelId), { ...this.#options, query });
  }

  post(channelId: string, body: { content: string; parent_id?: string }): Promise<unknown> {
    return this.#http.request("POST", this.#messagesOf(channelId), { ...this.#options, body });
  }

  async serviceTools(): Promise<ServiceTool[]> {
    const options = { ...this.#options, parse: JSON.parse, schema: catalogueSchema };
    const providers = await this.#http.request("GET", `${this.#base}/mcp/tools`, options);
    return providers.flatMap(({ connected, tools }) => connected ? tools ?? [] : [])
      .flatMap(({ provider, name, prefixed_name: prefixedName, description, ...schemas }) => {
        if (!provider || !name || !prefixedName) return [];
        const { input_schema: inputSchema, output_schema: outputSchema } = schemas;
        return { provider, name, prefixedName, description, inputSchema, outputSchema };
      });
  }

  async callService({ provider, name }: ServiceTool, args: unknown): Promise<unknown> {
    const path = this.#base + route`/mcp/tools/${provider}/${name}/call`;
    const answer = await this.#http.request("POST", path, { ...this.#options, body: { args } });
    return isRecord(answer) && "result" in answer ? answer.result : answer;
  }

  #messagesOf(channelId: string): string {
    return this.#base + route`/channels/${channelId}/messages`;
  }
}
