/**
 * What a decrypted string means: text, text with attachments, or a widget's answer or update.
 * Anything that does not fit one of the shapes is text.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, parseExact, tryParse } from "../lib/json.ts";
import { firstProblem, lenient, maybeText } from "../lib/schema.ts";
import type { Attachment, Content } from "./messages.ts";
import { rejected } from "./refusal.ts";

const name = z.string().check(z.minLength(1));
const amount = z.int().check(z.gte(0));
const label = lenient(name.check(z.maxLength(512)));
const object = z.record(z.string(), z.unknown());

const outerAttachment = z.object({
  id: name,
  blob_id: name,
  name: z.string(),
  mime: z.string(),
  size: amount,
  sha256: maybeText,
  thumbnail_blob_id: maybeText,
});

const innerAttachment = z.object({
  id: name,
  key_b64: maybeText,
  iv_b64: maybeText,
  name: label,
  mime: label,
  size: lenient(amount),
  width: lenient(amount),
  height: lenient(amount),
  duration_ms: lenient(amount),
});

const chatMessage = z.object({
  kind: z.literal("chat.message"),
  text: maybeText,
  attachments: z.optional(z.unknown()),
});

const widgetResponse = z.object({
  type: z.literal("widget.response"),
  id: z.string(),
  ref: z.string(),
  value: z.optional(z.unknown()),
  cancelled: lenient(z.boolean()),
});

const widgetUpdate = z.looseObject({
  type: z.literal("widget.update"),
  id: z.string(),
  ref: z.string(),
  patch: object,
});

export const WIDGET_KINDS = [
  "confirm",
  "choice",
  "permission",
  "form",
  "progress",
  "file-picker",
  "datetime",
] as const;

const standardWidget = z.looseObject({
  type: z.literal("widget.standard"),
  v: z.literal(1),
  id: name,
  kind: z.enum(WIDGET_KINDS),
  spec: z.looseObject({ title: z.string() }),
  expires_at: z.optional(z.iso.datetime({ offset: true, local: true })),
  response_mode: z.optional(z.enum(["individual", "collective"])),
});

/** The object that `content` holds, if it is one. */
export function structured(content: string): unknown {
  return content.startsWith("{") ? tryParse(content) : undefined;
}

/** `listed` is the frame's own list of attachments. */
export function readContent(content: string, listed: unknown): Content {
  const value = structured(content);
  const chat = chatMessage.safeParse(value).data;
  const plain: Content = {
    text: chat ? chat.text ?? "" : content,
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

export function validItems<Item>(schema: z.ZodMiniType<Item>, list: unknown): Item[] {
  return Array.isArray(list) ? list.flatMap((item) => schema.safeParse(item).data ?? []) : [];
}

/** Checks a widget, or an update to one, and fills in its `type`, `v` and `id`. */
export function prepareWidget(given: unknown): Record<string, unknown> {
  const value = typeof given === "string" ? tryParse(given, parseExact) : given;
  const hint = `Give {"kind", "spec": {"title", …}}, with a kind from ${WIDGET_KINDS.join(", ")}.`;
  if (!isRecord(value)) throw rejected("widgetJson is not a JSON object.", hint);
  const widget = { type: "widget.standard", v: 1, id: crypto.randomUUID(), ...value };
  const { error } = (widget.type === "widget.update" ? widgetUpdate : standardWidget)
    .safeParse(widget);
  if (error) throw rejected(`widgetJson is not a valid widget (${firstProblem(error)}).`, hint);
  return widget;
}
