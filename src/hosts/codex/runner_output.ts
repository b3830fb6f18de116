/**
 * What the messages of `codex app-server` mean.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, valueAt } from "../../lib/json.ts";
import { lenient, maybeText } from "../../lib/schema.ts";
import { splitCommand } from "../../lib/shell.ts";
import { causeOfStatus, final, passing } from "../runner/causes.ts";
import { calling, ran, running, saying, touching } from "../runner/progress.ts";
import type { Ending, HostUpdate } from "../runner/protocol.ts";
import type { RunCause } from "../runner/runner.ts";

const Fault = lenient(z.object({ message: maybeText, codexErrorInfo: z.optional(z.unknown()) }));
const Turn = lenient(z.object({ id: maybeText, status: maybeText, error: Fault }));
const Window = lenient(z.object({ usedPercent: z.number(), resetsAt: z.number() }));

const Item = z.object({
  id: maybeText,
  type: maybeText,
  status: maybeText,
  clientId: maybeText,
  text: maybeText,
  tool: maybeText,
  command: maybeText,
  exitCode: lenient(z.number()),
  aggregatedOutput: maybeText,
  changes: lenient(z.array(z.object({ path: z.string() }))),
});

export const CodexLine = z.object({
  id: lenient(z.union([z.number(), z.string()])),
  method: maybeText,
  error: Fault,
  result: lenient(z.object({
    thread: lenient(z.object({ id: maybeText, path: maybeText })),
    activePermissionProfile: lenient(z.object({ id: maybeText })),
    turn: Turn,
  })),
  params: lenient(z.object({
    threadId: maybeText,
    itemId: maybeText,
    turn: Turn,
    item: lenient(Item),
    error: Fault,
    willRetry: lenient(z.boolean()),
    rateLimits: lenient(z.object({ primary: Window, secondary: Window })),
    networkApprovalContext: lenient(z.object({ host: z.string() })),
  })),
});
export type CodexLine = z.infer<typeof CodexLine>;
export type Params = NonNullable<CodexLine["params"]>;
type Item = z.infer<typeof Item>;

/** Without the shell that Codex wraps it in. */
function commandOf({ command = "" }: Item): string {
  const [, wrapped] = /^\S*sh -l?c (.*)$/s.exec(command) ?? [];
  try {
    return wrapped ? splitCommand(wrapped, "posix").join(" ") : command;
  } catch {
    return command;
  }
}

export function readStarted(item: Item): HostUpdate[] {
  if (item.type === "commandExecution") return [running(commandOf(item))];
  if (item.type === "mcpToolCall") return [calling(item.tool ?? "a tool")];
  return item.changes?.map(({ path }) => touching("Editing", path)) ?? [];
}

export function readCompleted(item: Item): HostUpdate {
  switch (item.type) {
    case "userMessage":
      return { receipt: item.clientId };
    case "agentMessage":
      return item.text?.trim() ? saying(item.text) : {};
    case "commandExecution": {
      const exitCode = item.status === "declined" ? undefined : item.exitCode;
      return ran(commandOf(item), exitCode, item.aggregatedOutput ?? "");
    }
    default:
      return {};
  }
}

/** When every limit that is used up will have ended, in milliseconds. */
export function resetTime({ rateLimits }: Params): number | undefined {
  const ends = [rateLimits?.primary, rateLimits?.secondary]
    .flatMap((window) => window && window.usedPercent >= 100 ? [window.resetsAt * 1000] : []);
  return ends.length ? Math.max(...ends) : undefined;
}

const CAUSES: readonly [RunCause, codes: RegExp][] = [
  [passing("usage_limit"), /^(apiKey|project|organization)SpendLimitExceeded$/],
  [passing("rate_limit"), /^rateLimitExceeded$/],
  [
    passing("capacity"),
    /^(serverOverloaded|internalServerError|(flex|policyCapacity)Unavailable)$/,
  ],
  [passing("broken_stream"), /^response(StreamDisconnected|TooManyFailedAttempts)$/],
  [passing("offline"), /^(http|responseStream)ConnectionFailed$/],
  [passing("signed_out"), /^unauthorized$/],
  [passing("cannot_start"), /^modelNotFound$/],
  [final("cost_limit"), /^sessionBudgetExceeded$/],
  [final("refused"), /^((cyber|bio)Policy|misalignmentPolicyViolation|inferenceHookDenied)$/],
];

function causeOf(info: unknown, message: string, resetsAt: number | undefined): RunCause {
  const [code, details] = isRecord(info) ? Object.entries(info)[0] ?? [] : [info];
  const status = valueAt(details, "httpStatusCode");
  if (typeof status === "number" && status >= 400) return causeOfStatus(status);
  if (code === "usageLimitExceeded") return passing("usage_limit", resetsAt);
  const known = CAUSES.find(([, codes]) => codes.test(String(code)));
  if (known) return known[0];
  // These two have only the code "other".
  if (/^(stream disconnected|request timed out)/i.test(message)) return passing("broken_stream");
  return /^Missing environment variable/.test(message) ? passing("signed_out") : final("failed");
}

export function readEnding({ turn }: Params, resetsAt: number | undefined): Ending {
  if (turn?.status !== "failed" && turn?.status !== "interrupted") {
    return { cause: { kind: "done" } };
  }
  const { message = `Codex's turn was ${turn.status}.`, codexErrorInfo } = turn.error ?? {};
  return { cause: causeOf(codexErrorInfo, message, resetsAt), error: message };
}
