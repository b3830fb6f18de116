// @ts-types="@modelcontextprotocol/sdk/types"
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { isRecord } from "../../lib/json.ts";

export interface SubsetTool {
  /** As it is listed. Only those with `annotations.readOnlyHint` exist under `--read-only`. */
  readonly definition: Tool;
  /** Throws a `UserError` for the model to read. */
  call(args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
}

/** A string is text. Anything else is JSON text, and structured content where MCP allows it. */
export function resultOf(value: unknown, indent = 0): CallToolResult {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, indent);
  return {
    content: [{ type: "text", text }],
    structuredContent: isRecord(value) ? value : undefined,
    isError: false,
  };
}
