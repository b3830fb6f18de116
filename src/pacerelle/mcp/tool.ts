/**
 * What this server's tools have in common.
 *
 * @module
 */

import type { ContentBlock } from "@modelcontextprotocol/server";
import * as z from "zod/mini";
import { optional, type Tool } from "../../lib/tool.ts";
import { wireId } from "../messages.ts";

export type InboxTool = Required<Tool<ContentBlock[]>>;

export const SAVES = {
  readOnlyHint: false,
  destructiveHint: false,
  idempotentHint: true,
  openWorldHint: false,
};
export const READS = { ...SAVES, readOnlyHint: true };
export const SENDS = { ...SAVES, idempotentHint: false, openWorldHint: true };

export const conversationId = optional(wireId, "Only this conversation");

/** A whole number from `least` to `most`. */
export function integer(
  least: number,
  most: number,
  usual: number,
): z.ZodMiniDefault<z.ZodMiniNumberFormat> {
  return z._default(z.int().check(z.gte(least), z.lte(most)), usual);
}

export function json(value: unknown): ContentBlock[] {
  return [{ type: "text", text: JSON.stringify(value) }];
}

/** A list, and then, if it goes on, the arguments that fetch the next page. */
export function listPage(page: unknown[], next: object | undefined): ContentBlock[] {
  return [...json(page), ...next ? json({ has_more: true, next }) : []];
}
