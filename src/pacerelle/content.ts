/**
 * What a decrypted string means: text, text with attachments, or a widget's answer or update.
 * Anything that does not fit one of the shapes is text.
 *
 * @module
 */

import * as z from "zod/mini";
import { isTooDeep, tryParse } from "../lib/json.ts";
import { lenient, maybeText, someText, validItems } from "../lib/schema.ts";
import { type Attachment, type Content, wireId } from "./messages.ts";

const amount = z.int().check(z.gte(0));
const label = lenient(someText.check(z.maxLength(512)));
const object = z.record(z.string(), z.unknown());

const outerAttachment = z.object({
  id: wireId,
  blob_id: wireId,
  name: z.string(),
  mime: z.string(),
  size: amount,
  sha256: maybeText,
  thumbnail_blob_id: maybeText,
});

const innerAttachment = z.object({
  id: wireId,
  key_b64: maybeText,
  iv_b64: maybeText,
  name: label,
  mime: label,
  size: lenient(amount),
  width: lenient(amount),
  height: lenient(amount),
  duration_ms: lenient(amount),
});

const chatMessage = z.looseObject({ kind: z.literal("chat.message") });

const widgetResponse = z.object({
  type: z.literal("widget.response"),
  id: z.string(),
  ref: z.string(),
  value: z.optional(z.unknown()),
  cancelled: lenient(z.boolean()),
});

export const widgetUpdate = z.looseObject({
  type: z.literal("widget.update"),
  id: z.string(),
  ref: z.string(),
  patch: object,
});

/** Far deeper values overflow the stack of whoever writes or reads them next. */
export const MOST_DEPTH = 64;

/** The object that `content` holds, if it is one. */
export function structured(content: string): unknown {
  const value = content.startsWith("{") ? tryParse(content) : undefined;
  return isTooDeep(value, MOST_DEPTH) ? undefined : value;
}

/** With no `text`, whatever else it says is kept as JSON, less the attachments and their keys. */
function chatText({ attachments: _, ...chat }: z.infer<typeof chatMessage>): string {
  if (typeof chat.text === "string") return chat.text;
  const saysMore = Object.entries(chat).some(([key, value]) => key !== "kind" && value !== null);
  return saysMore ? JSON.stringify(chat) : "";
}

/** `listed` is the frame's own list of attachments. */
export function readContent(content: string, listed: unknown): Content {
  const value = structured(content);
  const chat = chatMessage.safeParse(value).data;
  const plain: Content = {
    text: chat ? chatText(chat) : content,
    attachments: joinAttachments(listed, chat?.attachments),
    widget_response: null,
    widget_update: null,
  };
  const response = widgetResponse.safeParse(value).data;
  if (response) {
    const { id, ref, value, cancelled = false } = response;
    const text = cancelled ? "Widget cancelled" : "Widget response";
    return { ...plain, text, widget_response: { id, ref, value, cancelled } };
  }
  const update = widgetUpdate.safeParse(value).data;
  if (!update) return plain;
  const { id, ref, patch } = update;
  return { ...plain, text: "Widget update", widget_update: { id, ref, patch } };
}

/** The frame says which blobs there are; the encrypted content says what they really are. */
function joinAttachments(outer: unknown, inner: unknown): Attachment[] {
  const details = new Map(validItems(innerAttachment, inner).map((item) => [item.id, item]));
  return validItems(outerAttachment, outer).map((item) => {
    const known = Object.entries(details.get(item.id) ?? {}).filter(([, v]) => v !== undefined);
    return { ...item, ...Object.fromEntries(known) };
  });
}
