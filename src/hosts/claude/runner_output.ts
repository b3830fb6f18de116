/**
 * What the lines of Claude Code's `stream-json` output mean.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText } from "../../lib/schema.ts";
import { causeOfStatus, final, passing } from "../runner/causes.ts";
import { calling, ran, running, saying, touching } from "../runner/progress.ts";
import type { Ending, HostUpdate } from "../runner/protocol.ts";
import type { RunCause } from "../runner/runner.ts";
import type { Denial } from "../runner/sandbox.ts";

const Input = z.object({
  command: maybeText,
  file_path: maybeText,
  notebook_path: maybeText,
  path: maybeText,
  host: maybeText,
});

const Block = z.object({
  id: maybeText,
  text: maybeText,
  name: maybeText,
  input: lenient(Input),
  tool_use_id: maybeText,
  content: maybeText,
  is_error: lenient(z.boolean()),
});

export const ClaudeLine = z.object({
  type: maybeText,
  subtype: maybeText,
  state: maybeText,
  session_id: maybeText,
  command_uuid: maybeText,
  mcp_servers: lenient(z.array(z.object({ status: maybeText }))),
  tools: lenient(z.array(z.string())),
  tasks: lenient(z.array(z.object({ task_id: z.string(), description: maybeText }))),
  summary: maybeText,
  tool_use_id: maybeText,

  message: lenient(z.object({ content: z.array(Block) })),
  parent_tool_use_id: maybeText,
  tool_use_result: lenient(z.object({ backgroundTaskId: maybeText })),
  request_id: maybeText,
  response: lenient(z.object({ request_id: maybeText })),
  request: lenient(z.object({ subtype: maybeText, tool_name: maybeText, input: lenient(Input) })),

  error: maybeText,
  api_error: maybeText,
  api_error_status: lenient(z.number()),
  rate_limit_info: lenient(z.object({ status: maybeText, resetsAt: lenient(z.number()) })),
  is_error: lenient(z.boolean()),
  result: maybeText,
  errors: lenient(z.array(z.string())),
  stop_reason: maybeText,
  startup_failure_reason: maybeText,
  user_message_uuids: lenient(z.array(z.string())),
  model_usage_since_last_result: lenient(z.record(z.string(), z.object({ costUSD: z.number() }))),
});
export type ClaudeLine = z.infer<typeof ClaudeLine>;
export type Block = z.infer<typeof Block>;

const PREFIX = "mcp__papaya__";
const READERS = ["Read", "Glob", "Grep"];

function pathOf(input: Block["input"]): string | undefined {
  return input?.file_path ?? input?.notebook_path ?? input?.path;
}

/** A result names its type after every refused input, so one that was too long has none. */
export function kindOf({ type, subtype, stop_reason }: ClaudeLine): string | undefined {
  return type === "system" ? subtype : type ?? (stop_reason && "result");
}

/** Claude Code would go on without them, and the work would count as done with nobody told. */
export function lacksPapayaTools({ mcp_servers, tools }: ClaudeLine): boolean {
  return !mcp_servers?.some(({ status }) => status === "pending") &&
    !tools?.some((name) => name.startsWith(PREFIX));
}

const SHELL = /^(Bash|PowerShell)$/;

/** One block of the model's reply. */
export function readStep({ text, name, input }: Block): HostUpdate {
  if (!name) return text?.trim() ? saying(text) : {};
  if (SHELL.test(name) && input?.command) return running(input.command);
  if (input?.file_path) return touching(name === "Read" ? "Reading" : "Editing", input.file_path);
  return calling(name.replace(PREFIX, ""));
}

/** The result of the tool call `call`. */
export function readResult(call: Block, { content = "", is_error }: Block): HostUpdate {
  const command = SHELL.test(call.name ?? "") ? call.input?.command : undefined;
  if (command === undefined) {
    const path = pathOf(call.input);
    return is_error && path ? { toolOutput: { input: path, output: content } } : {};
  }
  if (!is_error) {
    return ran(command, 0, /^\(\w+ completed with no output\)$/.test(content) ? "" : content);
  }
  const [heading = "", code] = /^Exit code (\d+)\n?/.exec(content) ?? [];
  return ran(command, code === undefined ? undefined : Number(code), content.slice(heading.length));
}

export function denialOf(
  { tool_name = "a tool", input }: NonNullable<ClaudeLine["request"]>,
): Denial {
  if (tool_name === "SandboxNetworkAccess" && input?.host) {
    return { kind: "host", target: input.host };
  }
  const path = tool_name.startsWith("mcp__") ? undefined : pathOf(input);
  if (!path) return { kind: "tool", target: tool_name };
  return { kind: READERS.includes(tool_name) ? "read" : "write", target: path };
}

/** What came before a `result` line, and is not repeated in it. */
export interface TurnState {
  /** The `error` of the model's last reply. */
  error?: string;
  /** When the usage limit that is in the way ends, in milliseconds. */
  resetsAt?: number;
}

function causeOf(result: ClaudeLine, { error, resetsAt }: TurnState): RunCause {
  const { subtype, stop_reason, api_error, api_error_status, startup_failure_reason } = result;
  if (subtype === "error_max_budget_usd") return final("cost_limit");
  if (stop_reason === "refusal") return final("refused");
  if (startup_failure_reason) return final("failed");
  if (error === "authentication_failed") return passing("signed_out");
  if (error === "billing_error") return passing("usage_limit");
  if (api_error === "usage_limit_reached" || (error === "rate_limit" && resetsAt)) {
    return passing("usage_limit", resetsAt);
  }
  if (api_error === "connection_failed") return passing("offline");
  if (api_error_status === undefined) {
    const isBroken = error === "server_error" || error === "unknown";
    return isBroken ? passing("broken_stream") : final("failed");
  }
  // An API key's spending limit is a plain 400, with no code.
  if (api_error_status === 400 && /usage limit/i.test(result.result ?? "")) {
    return passing("usage_limit");
  }
  return causeOfStatus(api_error_status);
}

export function readEnding(result: ClaudeLine, turn: TurnState): Ending {
  // The subtype says "success" even when the API failed.
  const isError = result.is_error ?? result.stop_reason !== "end_turn";
  if (!isError) return { cause: { kind: "done" } };
  const error = result.result ?? result.errors?.join("\n") ?? result.subtype;
  return { cause: causeOf(result, turn), error };
}

/** `total_cost_usd` would count the earlier runs of a resumed conversation too. */
export function costOf({ model_usage_since_last_result: usage }: ClaudeLine): number | undefined {
  return usage && Object.values(usage).reduce((sum, { costUSD }) => sum + costUSD, 0);
}
