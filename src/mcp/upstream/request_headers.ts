/**
 * The headers into which a request of MCP 2026-07-28 mirrors parts of its body. A server refuses
 * the request if they are missing or differ.
 *
 * @module
 */

import { isRecord, MOST_DEPTH, valueAt } from "../../lib/json.ts";
import { type Fields, type Request, revisionOf } from "../relay/message.ts";

const NAMED_BY: Readonly<Record<string, string>> = {
  "tools/call": "name",
  "prompts/get": "name",
  "resources/read": "uri",
  "tasks/get": "taskId",
  "tasks/update": "taskId",
  "tasks/cancel": "taskId",
};
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** An argument that its tool's schema marks with `x-mcp-header`. */
interface Mirrored {
  readonly header: string;
  readonly path: readonly string[];
}

export class RequestHeaders {
  readonly #mirrored = new Map<unknown, Mirrored[]>();

  /** Takes in a page of `tools/list`. */
  learn({ tools }: Fields): void {
    for (const tool of Array.isArray(tools) ? tools : []) {
      this.#mirrored.set(valueAt(tool, "name"), mirroredIn(valueAt(tool, "inputSchema"), []));
    }
  }

  of(request: Request): Record<string, string> {
    const { method, params } = request;
    const mirrored = method === "tools/call" && this.#mirrored.get(params.name) || [];
    const values: [string, unknown][] = [
      ["mcp-protocol-version", revisionOf(request)],
      ["mcp-method", method],
      ["mcp-name", params[NAMED_BY[method] ?? ""]],
      ...mirrored.map(({ header, path }): [string, unknown] => [
        `mcp-param-${header}`,
        valueAt(params.arguments, ...path),
      ]),
    ];
    const plain = values.filter(([, value]) => value !== undefined && typeof value !== "object");
    return Object.fromEntries(plain.map(([name, value]) => [name, encoded(String(value))]));
  }
}

function mirroredIn(schema: unknown, path: string[]): Mirrored[] {
  const properties = valueAt(schema, "properties");
  if (!isRecord(properties) || path.length > MOST_DEPTH) return [];
  return Object.entries(properties).flatMap(([name, inner]) => {
    const header = valueAt(inner, "x-mcp-header");
    return typeof header === "string" && HEADER_NAME.test(header)
      ? { header, path: [...path, name] }
      : mirroredIn(inner, [...path, name]);
  });
}

function encoded(value: string): string {
  const isSafe = /^[ -~]*$/.test(value) && value === value.trim() &&
    !/^=\?base64\?.*\?=$/.test(value);
  return isSafe ? value : `=?base64?${new TextEncoder().encode(value).toBase64()}?=`;
}
