import { deepStrictEqual } from "node:assert";
import * as z from "zod/mini";
import { jsonSchemaOf } from "./json_schema.ts";

Deno.test("jsonSchemaOf() agrees with zod's own converter", () => {
  const text = z.string().check(z.minLength(1), z.maxLength(9), z.describe("Some text."));
  const schema = z.strictObject({
    text,
    count: z._default(z.int().check(z.minimum(1), z.maximum(50)), 5),
    seconds: z.optional(z.number()),
    before: z._default(z.nullable(text), null),
    kind: z.enum(["a", "b"]),
    links: z.optional(z.array(text).check(z.maxLength(5))),
    either: z.optional(z.union([text, z.boolean()])),
    inner: z.object({ on: z.optional(z.boolean()) }),
  });
  const { $schema: _, ...expected } = z.toJSONSchema(schema, { io: "input" });
  deepStrictEqual(jsonSchemaOf(schema), expected);
});
