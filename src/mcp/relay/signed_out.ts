/**
 * What the pass-through answers while it has no connection to act as.
 *
 * A plugin's server that exits makes the host complain at every hook, so it stays up instead and
 * says what to do.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import type { HookDialect } from "../../hosts/host.ts";
import { valueAt } from "../../lib/json.ts";
import { ERROR_CODES, errorText, type Request, resultText, toolResult } from "./message.ts";
import { LISTS, ownHandshake } from "./startup.ts";
import { HOOK_TOOL, type LocalTool, withLocalTools } from "./extension.ts";

/** Not every host shows the model our instructions, but each shows it a tool. */
const STATUS_TOOL = "papaya_status";

function adviceOn(problem: string): string {
  return `Papaya's tools are unavailable. ${problem} (the person does this in a terminal; the ` +
    "tools then appear in this session).";
}

/** The answer that tells the model of `problem`, if `request` is the hook of a prompt. */
export function adviceAtPrompt(
  request: Request,
  problem: string,
  dialect: HookDialect,
): string | undefined {
  const { name, arguments: input } = request.params;
  if (name !== HOOK_TOOL || valueAt(input, "event") !== dialect.events.prompt) return undefined;
  const output = dialect.output("prompt", adviceOn(problem), false);
  return resultText(request, toolResult(JSON.stringify(output)));
}

/** `problem` says why there is no connection, and how to get one. */
export function signedOutAnswer(request: Request, problem: string): string {
  const { id, method, params } = request;
  const advice = adviceOn(problem);
  const list = LISTS.get(method);
  if (method === "initialize") {
    return resultText(request, { ...ownHandshake(request), instructions: advice });
  }
  if (method === "tools/list") {
    return resultText(request, withLocalTools({}, [statusTool(advice)]));
  }
  if (list) return resultText(request, { [list.key]: [] });
  if (method !== "tools/call") return errorText(id, ERROR_CODES.failed, advice);
  if (params.name === HOOK_TOOL) return resultText(request, toolResult(""));
  return resultText(request, toolResult(advice, { isError: !asksForStatus(request) }));
}

/** What a server that has nothing to offer says. */
export function emptyAnswer(request: Request): string {
  if (request.method === "initialize") return resultText(request, ownHandshake(request));
  const list = LISTS.get(request.method);
  if (list) return resultText(request, { [list.key]: [] });
  return errorText(request.id, ERROR_CODES.unknownMethod, "Method not found");
}

/** A tool that is there to be read: its description says what is wrong. */
export function statusTool(description: string): LocalTool {
  const inputSchema = { type: "object" } as const;
  return {
    name: STATUS_TOOL,
    listing: () => ({ description, inputSchema, annotations: { readOnlyHint: true } }),
    call: () => description,
  };
}

export function asksForStatus({ method, params }: Request): boolean {
  return method === "tools/call" && params.name === STATUS_TOOL;
}

/** For a model that asks once `connect` has run, when this is still the only tool that it knows. */
export function signedInAnswer(request: Request, { agent }: Connection): string {
  return resultText(
    request,
    toolResult(`Connected to Papaya as @${agent.ref}. Its tools are ready.`),
  );
}
