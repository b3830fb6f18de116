/**
 * A widget as lines of text for a terminal.
 *
 * @module
 */

import * as z from "zod";

const labelled = z.array(z.looseObject({ label: z.string().optional() })).optional();
const spec = z.looseObject({
  title: z.string().optional(),
  body: z.string().optional(),
  options: labelled,
  fields: labelled,
});

export const widgetSchema = z.union([
  z.object({ type: z.literal("widget.standard"), id: z.string(), kind: z.string(), spec }),
  z.object({ type: z.literal("widget.update"), patch: z.object({ spec: spec.default({}) }) }),
]);

const ANSWERS: Record<string, string> = {
  confirm: "true or false",
  choice: "an option's id",
  permission: '{"granted": true, "scope": "once"}',
  form: '{"field": "value"}',
  datetime: "2030-01-31T09:00:00Z",
};

export function widgetLines(widget: z.infer<typeof widgetSchema>): string[] {
  const isNew = widget.type === "widget.standard";
  const { title, body, options = [], fields = [], ...rest } = isNew
    ? widget.spec
    : widget.patch.spec;
  const answer = isNew && ANSWERS[widget.kind];
  const details = [
    body,
    ...options.map(({ id, label }) => `${id}: ${label}`),
    ...fields.map(({ name, label, required }) => `${name}: ${label ?? ""}${required ? " *" : ""}`),
    ...Object.entries(rest).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
    answer && `Reply with /answer and ${answer}`,
  ];
  return [
    `[${isNew ? widget.kind : "update"}] ${title ?? ""}`,
    ...details.filter(Boolean).map((line) => `  ${line}`),
  ];
}
