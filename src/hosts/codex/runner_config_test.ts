import { deepStrictEqual, doesNotMatch } from "node:assert";
import * as fc from "fast-check";
import { parse } from "smol-toml";
import { inlineToml } from "./runner_config.ts";

Deno.test("inlineToml() writes one line that parses back to the value", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: "binary-ascii" }));
  const leaf = fc.oneof(text, fc.boolean(), fc.array(text));
  const table = (values) => fc.dictionary(text.filter((key) => key !== "__proto__"), values);
  await fc.assert(
    fc.property(table(fc.oneof(leaf, table(leaf))), (value) => {
      const line = inlineToml(value);
      doesNotMatch(line, /[\r\n]/);
      deepStrictEqual(structuredClone(parse(`v=${line}`).v), structuredClone(value));
    }),
    { seed: 1 },
  );
});
