/**
 * What a decrypted string means: text, text with attachments, or a widget's answer or update.
 * Anything that does not fit one of the shapes is text.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, parseExact, tryParse } from "../lib/json.ts";
import { firstProblem, lenient, maybeText, someText } from "../lib/schema.ts";
import { toolError } from "./errors.ts";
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
  id: wireId,
  kind: z.enum(WIDGET_KINDS),
  spec: z.looseObject({ title: z.string() }),
  expires_at: z.optional(z.iso.datetime({ offset: true, local: true })),
  response_mode: z.optional(z.enum(["individual", "collective"])),
});

const listOf = (item: z.core.$ZodLooseShape): z.ZodMiniType =>
  z.array(z.looseObject(item)).check(z.minLength(1));

/** What a kind of widget cannot be answered without. */
const REQUIRED_BY_KIND = new Map<unknown, z.ZodMiniType>([
  ["choice", z.object({ spec: z.object({ options: listOf({ id: someText, label: someText }) }) })],
  ["form", z.object({ spec: z.object({ fields: listOf({ name: someText }) }) })],
]);

/** Far deeper values overflow the stack of whoever writes or reads them next. */
const MOST_DEPTH = 64;

export function isTooDeep(value: unknown, allowed = MOST_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return allowed === 0 || Object.values(value).some((inner) => isTooDeep(inner, allowed - 1));
}

/** The object that `content` holds, if it is one. */
export function structured(content: string): unknown {
  const value = content.startsWith("{") ? tryParse(content) : undefined;
  return isTooDeep(value) ? undefined : value;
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

export function validItems<Item>(schema: z.ZodMiniType<Item>, list: unknown): Item[] {
  return Array.isArray(list) ? list.flatMap((item) => schema.safeParse(item).data ?? []) : [];
}

/** Models write `null` for what they mean to leave out. */
function withoutNulls(value: unknown): unknown {
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, inner]) => inner !== null));
}

/** Checks a widget, or an update to one, and fills in its `type`, `v` and `id`. */
export function prepareWidget(given: unknown): Record<string, unknown> {
  const value = withoutNulls(typeof given === "string" ? tryParse(given, parseExact) : given);
  const hint = `Give {"kind", "spec": {"title", …}}, with a kind from ${WIDGET_KINDS.join(", ")}.`;
  if (!isRecord(value)) throw toolError("widgetJson is not a JSON object.", hint);
  if (isTooDeep(value)) throw toolError(`widgetJson is nested over ${MOST_DEPTH} deep.`, hint);
  const widget: Record<string, unknown> = {
    type: "widget.standard",
    v: 1,
    id: crypto.randomUUID(),
    ...value,
  };
  const error = widget.type === "widget.update"
    ? widgetUpdate.safeParse(widget).error
    : standardWidget.safeParse(widget).error ??
      REQUIRED_BY_KIND.get(widget.kind)?.safeParse(widget).error;
  if (error) throw toolError(`widgetJson is not a valid widget (${firstProblem(error)}).`, hint);
  return widget;
}
