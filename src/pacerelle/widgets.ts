/**
 * The widgets that the assistant sends.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, isTooDeep, parseExact, tryParse } from "../lib/json.ts";
import { firstProblem, someText } from "../lib/schema.ts";
import { withoutNulls } from "../lib/tool.ts";
import { MOST_DEPTH, widgetUpdate } from "./content.ts";
import { toolError } from "./errors.ts";
import { wireId } from "./messages.ts";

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

/** Checks a widget, or an update to one, and fills in its `type`, `v` and `id`. */
export function prepareWidget(given: unknown): Record<string, unknown> {
  const value = typeof given === "string" ? tryParse(given, parseExact) : given;
  const hint = `Give {"kind", "spec": {"title", …}}, with a kind from ${WIDGET_KINDS.join(", ")}.`;
  if (!isRecord(value)) throw toolError("widgetJson is not a JSON object.", hint);
  if (isTooDeep(value, MOST_DEPTH)) {
    throw toolError(`widgetJson is nested over ${MOST_DEPTH} deep.`, hint);
  }
  const widget: Record<string, unknown> = {
    type: "widget.standard",
    v: 1,
    id: crypto.randomUUID(),
    ...withoutNulls(value),
  };
  const error = widget.type === "widget.update"
    ? widgetUpdate.safeParse(widget).error
    : standardWidget.safeParse(widget).error ??
      REQUIRED_BY_KIND.get(widget.kind)?.safeParse(widget).error;
  if (error) throw toolError(`widgetJson is not a valid widget (${firstProblem(error)}).`, hint);
  return widget;
}
