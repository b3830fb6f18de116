/**
 * Reads Claude Code's `stream-json` output.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText } from "../../lib/schema.ts";
import { calling, running, saying, touching } from "../runner/progress.ts";
import type { HostNews } from "../runner/session.ts";

const Block = z.object({
  text: maybeText,
  name: maybeText,
  input: lenient(z.object({ command: maybeText, file_path: maybeText })),
});

const Message = z.object({
  type: maybeText,
  subtype: maybeText,
  session_id: maybeText,
  message: lenient(z.object({ content: z.array(Block) })),
  is_error: lenient(z.boolean()),
  result: maybeText,
  errors: lenient(z.array(z.string())),
  api_error_status: lenient(z.number()),
  total_cost_usd: lenient(z.number()),
  model_usage_since_last_result: lenient(z.record(z.string(), z.object({ costUSD: z.number() }))),
  mcp_servers: lenient(z.array(z.object({ status: maybeText }))),
  tools: lenient(z.array(z.string())),
});

const PREFIX = "mcp__papaya__";
const UNAVAILABLE =
  /not logged in|\/login|(usage|your) limit|credit balance|^API Error: (Connection|Unable|Request timed)/i;

function readBlock({ text, name, input }: z.infer<typeof Block>): HostNews[] {
  if (!name) return text?.trim() ? [saying(text)] : [];
  if (name === "Bash" && input?.command) return [running(input.command)];
  if (input?.file_path) return [touching(name === "Read" ? "Reading" : "Editing", input.file_path)];
  return [calling(name.replace(PREFIX, ""))];
}

export function readClaudeMessage(raw: Record<string, unknown>): HostNews[] {
  const { type, subtype, ...message } = Message.parse(raw);
  if (type === "system" && subtype === "init") {
    // Claude Code would go on without it, and the work would count as done with nobody told.
    const isStarting = message.mcp_servers?.some(({ status }) => status === "pending");
    if (!isStarting && !message.tools?.some((name) => name.startsWith(PREFIX))) {
      throw new Error("Claude Code could not load Papaya's tools. Run papaya-agent doctor");
    }
    return [{ conversation: message.session_id }];
  }
  if (type === "assistant") return message.message?.content.flatMap(readBlock) ?? [];
  if (type !== "result") return [];

  // The total counts the earlier runs of a resumed conversation too.
  const recent = message.model_usage_since_last_result;
  const costUsd = recent
    ? Object.values(recent).reduce((sum, { costUSD }) => sum + costUSD, 0)
    : message.total_cost_usd;
  // The subtype says "success" even when the API failed.
  if (!message.is_error) return [{ ending: { costUsd } }];
  const error = message.result ?? message.errors?.join("\n") ?? subtype ?? "";
  const status = message.api_error_status ?? 0;
  const unavailable = [401, 402, 403, 404, 429].includes(status) || status >= 500 ||
    UNAVAILABLE.test(error);
  return [{ ending: { error, unavailable, costUsd } }];
}
