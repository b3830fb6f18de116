/**
 * What the pass-through adds to the hosted server, in a job or in an interactive session.
 *
 * @module
 */

import { isRecord } from "../../lib/json.ts";
import type { Tool } from "../../lib/tool.ts";
import type { Fields } from "./message.ts";

/** What is thrown becomes a tool error. */
export type LocalTool = Tool<Reply>;

/** `settle` is told whether the text was written to the host, which a cancellation prevents. */
export type Reply = string | { readonly text: string; settle(sent: boolean): unknown };

export interface ToolCall {
  readonly name: string;
  readonly input: Fields;
  readonly meta: Fields;
}

/** Sends the host a notification, and says whether it was written. */
export type Notify = (method: string, params: Fields) => Promise<boolean>;

export interface Extension {
  readonly tools: readonly LocalTool[];
  /** Masked in every call. */
  readonly secrets?: readonly string[];
  /** Added to the server's instructions. */
  instructions?(): string;
  /** Tells the model the server's instructions, which are not those that the host was given. */
  correctInstructions?(instructions: string): void;
  /** Added to the server's experimental capabilities. */
  readonly experimental?: Fields;
  /** The host has finished its handshake. */
  start?(notify: Notify): void;
  /** Told of each call, before anything is done about it. */
  notice?(call: ToolCall): void;
  /** The `session_id` that a lease tool is to be called with. */
  leaseId(call: ToolCall): Promise<string | undefined> | string | undefined;
  /** Told how each forwarded call ended: with a result or without. The host does not wait for it. */
  observe?(call: ToolCall, result: Fields | undefined, askedAt: number): Promise<void>;
  /** The host is going, and leaves us a few hundred milliseconds. */
  close?(): Promise<void>;
}

/** The unlisted tool through which the plugin's hooks reach a running pass-through. */
export const HOOK_TOOL = "papaya_hook";

const LEASE_TOOLS = ["reserve_subject", "release_subject", "hand_back_subject"];

export function takesLeaseId(tool: unknown): boolean {
  return LEASE_TOOLS.includes(tool as string);
}

/** A page of `tools/list` with our tools on the last one, and no session id asked of the model. */
export function withLocalTools(page: Fields, local: readonly LocalTool[]): Fields {
  const listed = local.flatMap(({ name, listing }) => listing ? { name, ...listing() } : []);
  const hosted = (Array.isArray(page.tools) ? page.tools : [])
    .filter((tool) => !local.some(({ name }) => name === tool?.name))
    .map((tool) => takesLeaseId(tool?.name) ? withOptionalLeaseId(tool) : tool);
  return { ...page, tools: page.nextCursor ? hosted : [...hosted, ...listed] };
}

function withOptionalLeaseId(tool: Fields): Fields {
  const schema = tool.inputSchema;
  if (!isRecord(schema) || !Array.isArray(schema.required)) return tool;
  const required = schema.required.filter((name) => name !== "session_id");
  return { ...tool, inputSchema: { ...schema, required } };
}
