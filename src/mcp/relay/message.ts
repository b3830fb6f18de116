/**
 * A JSON-RPC message, kept as the text it arrived in.
 *
 * We read a message to route it but pass on its text, so that fields and numbers which
 * JavaScript would drop or round get through.
 *
 * @module
 */

import { isRecord, mayLoseNumbers, parseExact, tryParse, valueAt } from "../../lib/json.ts";

export type Fields = Record<string, unknown>;

export interface Message {
  /** One line of JSON. */
  readonly text: string;
  /** The id as JSON, which tells 1 from "1". Absent in a notification. */
  readonly id: string | undefined;
  /** Absent in a response. */
  readonly method: string | undefined;
  readonly params: Fields;
  /** Present in a response that is not an error. */
  readonly result: Fields | undefined;
}

export type Request = Message & { readonly id: string; readonly method: string };

/** Of a host's message, in characters. */
export const MESSAGE_LIMIT = 100_000_000;

export const ERROR_CODES = {
  unparsable: -32700,
  invalid: -32600,
  unknownMethod: -32601,
  failed: -32603,
  headerMismatch: -32020,
  unsupportedRevision: -32022,
} as const;

/** `undefined` for text that is not one JSON-RPC message. */
export function parseMessage(source: string): Message | undefined {
  const value = tryParse(source);
  if (!isRecord(value)) return undefined;
  const method = typeof value.method === "string" ? value.method : undefined;
  if (method === undefined && !("result" in value || "error" in value)) return undefined;
  return {
    // In valid JSON a line break can only be spacing.
    text: source.includes("\n") || source.includes("\r") ? source.replace(/[\r\n]/g, " ") : source,
    id: idText(value.id, () => (parseExact(source) as Fields).id),
    method,
    params: isRecord(value.params) ? value.params : {},
    result: isRecord(value.result) ? value.result : undefined,
  };
}

/** `exact` is asked only for a number that plain parsing may have rounded. */
export function idText(id: unknown, exact: () => unknown): string | undefined {
  if (id === undefined || id === null) return undefined;
  return JSON.stringify(typeof id === "number" && !Number.isSafeInteger(id) ? exact() : id);
}

export function isRequest(message: Message): message is Request {
  return message.method !== undefined && message.id !== undefined;
}

/** From 2026-07-28 on there is no handshake, and each request names its revision of MCP. */
export function revisionOf({ params }: Message): string | undefined {
  const revision = valueAt(params._meta, "io.modelcontextprotocol/protocolVersion");
  return typeof revision === "string" ? revision : undefined;
}

export function clientInfoOf({ params }: Message): unknown {
  return params.clientInfo ?? valueAt(params._meta, "io.modelcontextprotocol/clientInfo");
}

export function errorCodeOf(response: Message): unknown {
  return response.result ? undefined : valueAt(tryParse(response.text), "error", "code");
}

/** One of a message's parts, with its numbers as written. */
export function exactly(message: Message, part: "params" | "result"): Fields {
  const value = mayLoseNumbers(message.text)
    ? (parseExact(message.text) as Fields)[part]
    : message[part];
  return isRecord(value) ? value : {};
}

export function withParams(request: Request, params: Fields): Request {
  const text = JSON.stringify({ ...parseExact(request.text) as Fields, params });
  return { ...request, text, params };
}

export function newRequest(method: string, params: Fields): Request {
  const id = `papaya-${crypto.randomUUID()}`;
  return parseMessage(JSON.stringify({ jsonrpc: "2.0", id, method, params })) as Request;
}

/** A request of our own, in the same revision as the host's `like`. */
export function ownRequest(method: string, like: Request, params?: Fields): Request {
  const _meta = revisionOf(like) && like.params._meta;
  return newRequest(method, { ...params, _meta });
}

export function resultText(request: Request, result: Fields): string {
  // What we add to a list depends on the session, so the host is not to keep it.
  const caching = request.method !== "tools/call" && { ttlMs: 0, cacheScope: "private" };
  const whole = revisionOf(request) ? { resultType: "complete", ...result, ...caching } : result;
  return `{"jsonrpc":"2.0","id":${request.id},"result":${JSON.stringify(whole)}}`;
}

export function errorText(id: string | undefined, code: number, message: string): string {
  return `{"jsonrpc":"2.0","id":${id ?? null},"error":${JSON.stringify({ code, message })}}`;
}

export function notificationText(method: string, params?: Fields): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}

/** A tool's answer in plain text. */
export function toolResult(text: string, { isError = false } = {}): Fields {
  return { content: [{ type: "text", text }], ...isError && { isError } };
}

/** The id of a message too large to parse. Writers put it among the first or the last members. */
export function idAtEitherEnd(start: string, end: string): string | undefined {
  const id = String.raw`"id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")`;
  const plainMember = String.raw`"\w+"\s*:\s*"[^"\\]*"\s*`;
  return new RegExp(String.raw`^\s*\{\s*(?:${plainMember},\s*)*${id}`).exec(start)?.[1] ??
    new RegExp(String.raw`${id}\s*(?:,\s*${plainMember})*\}\s*$`).exec(end)?.[1];
}
