/**
 * The JSON Schema of a tool's input. Zod's own converter would add a sixth to what the pass-through
 * loads at start, so this does the few types that our tools use.
 *
 * @module
 */

import * as z from "zod/mini";

const BOUNDS: Record<string, string> = { string: "Length", array: "Items" };

export function jsonSchemaOf(schema: z.core.$ZodType): Record<string, unknown> {
  return { ...z.globalRegistry.get(schema), ...keywordsOf(schema as z.core.$ZodTypes) };
}

function keywordsOf({ _zod: { def } }: z.core.$ZodTypes): Record<string, unknown> {
  const keywords: Record<string, unknown> = { type: def.type };
  for (const check of [def, ...(def.checks ?? []).map(({ _zod }) => _zod.def)]) {
    const { minimum, maximum, value, format, check: kind } = { ...check } as Record<
      string,
      unknown
    >;
    if (format === "safeint") keywords.type = "integer";
    if (kind === "min_length") keywords[`min${BOUNDS[def.type]}`] = minimum;
    if (kind === "max_length") keywords[`max${BOUNDS[def.type]}`] = maximum;
    if (kind === "greater_than") keywords.minimum = value;
    if (kind === "less_than") keywords.maximum = value;
  }
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
      return keywords;
    case "enum":
      return { type: "string", enum: Object.values(def.entries) };
    case "array":
      return { ...keywords, items: jsonSchemaOf(def.element) };
    case "union":
      return { anyOf: def.options.map(jsonSchemaOf) };
    case "nullable":
      return { anyOf: [jsonSchemaOf(def.innerType), { type: "null" }] };
    case "optional":
      return jsonSchemaOf(def.innerType);
    case "default":
      return { default: def.defaultValue, ...jsonSchemaOf(def.innerType) };
    case "record":
      return { type: "object" };
    case "object": {
      const fields = Object.entries(def.shape);
      const required = fields.filter(([, { _zod }]) => !_zod.optin).map(([name]) => name);
      return {
        type: "object",
        properties: Object.fromEntries(fields.map(([name, each]) => [name, jsonSchemaOf(each)])),
        ...required.length && { required },
        ...def.catchall && { additionalProperties: false },
      };
    }
    default:
      throw new Error(`A tool's input cannot be of the type ${def.type}.`);
  }
}
