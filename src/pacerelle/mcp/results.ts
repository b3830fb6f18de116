/**
 * What the tools show, in sizes that a host accepts. Whatever is cut can be read in pages.
 *
 * @module
 */

import type { Checkpoint } from "../../inbox/checkpoints.ts";
import type { Item } from "../../inbox/inbox.ts";
import { timestamp } from "../../lib/clock.ts";
import { isTooDeep } from "../../lib/json.ts";
import { MOST_DEPTH } from "../content.ts";
import type { Trust } from "../crypto/trust.ts";
import type { Incoming, Outgoing } from "../messages.ts";

export type Json = Record<string, unknown>;

/** The fields of a message that can be too long to show whole. */
export const LONG_FIELDS = ["text", "attachments", "widget_response", "widget_update"] as const;

export const MOST_FIELD_CHARACTERS = 20_000;
const MOST_PAGE_CHARACTERS = 60_000;

export function wholeMessage(item: Item<Incoming>, trust: Trust): Json {
  const { id, sequence, body, addedAt, processedAt, note } = item;
  const { widget_response: response, widget_update: update } = body;
  return {
    id,
    direction: "incoming",
    sequence,
    ...body,
    unverified_key: trust.ifUnverified(body.unverified_key),
    attachments: body.attachments.map(({ key_b64: _key, iv_b64: _iv, ...metadata }) => metadata),
    // Format 1 stored these at any depth.
    widget_response: isTooDeep(response, MOST_DEPTH) ? { ...response, value: undefined } : response,
    widget_update: isTooDeep(update, MOST_DEPTH) ? { ...update, patch: {} } : update,
    recorded_at: timestamp(addedAt),
    processed_at: processedAt === undefined ? null : timestamp(processedAt),
    processing_note: note,
  };
}

/** Up to `limit` UTF-16 units from `offset`, never ending inside a surrogate pair. */
export function excerpt(text: string, offset: number, limit: number): string {
  const end = offset + limit;
  return text.slice(offset, text.codePointAt(end - 1)! > 0xffff ? end - 1 : end);
}

/** Cuts a long text short, and makes other long fields null. `truncated` names them. */
export function abridged(message: Json | Outgoing, limit = MOST_FIELD_CHARACTERS): Json {
  const shown: Json = { ...message };
  const truncated = LONG_FIELDS.filter((field) => fieldText(shown[field]).length > limit);
  for (const field of truncated) {
    shown[field] = field === "text" ? excerpt(shown.text as string, 0, limit) : null;
  }
  return truncated.length ? { ...shown, truncated } : shown;
}

export function fieldText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}

export function shownCheckpoint(checkpoint: Checkpoint): Json {
  return {
    source_message_id: checkpoint.id,
    conversation_id: checkpoint.topic,
    summary: checkpoint.summary,
    next_action: checkpoint.nextAction,
    host_session_label: checkpoint.label,
    status: checkpoint.status,
    updated_at: timestamp(checkpoint.updatedAt),
  };
}

/** As many of `entries` as fit, and at least one. It reads one more than it returns. */
export function firstPage(
  entries: Iterable<Json>,
  limit = Infinity,
): { page: Json[]; hasMore: boolean } {
  const page: Json[] = [];
  let characters = 0;
  for (const entry of entries) {
    if (page.length === limit) return { page, hasMore: true };
    characters += JSON.stringify(entry).length;
    if (page.length && characters > MOST_PAGE_CHARACTERS) return { page, hasMore: true };
    page.push(entry);
  }
  return { page, hasMore: false };
}
