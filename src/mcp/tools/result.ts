// @ts-types="@modelcontextprotocol/sdk/types"
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { isRecord } from "../../lib/json.ts";
import type { Tool } from "../../lib/tool.ts";

/** Only those listed with `readOnlyHint` exist under `--read-only`. */
export type SubsetTool = Required<Tool<CallToolResult>>;

/** A string is text. Anything else is JSON text, and structured content where MCP allows it. */
export function resultOf(value: unknown, indent = 0): CallToolResult {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, indent);
  return {
    content: [{ type: "text", text }],
    structuredContent: isRecord(value) ? value : undefined,
    isError: false,
  };
}
