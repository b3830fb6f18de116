import { deepStrictEqual, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { numberOf, parseExact } from "./json.ts";
import { pythonDumps } from "./python_json.ts";

// Each right-hand side is what Python 3.11 prints.
const cases = [
  ['{"b":[1,{"d":null,"c":true}],"a":{}}', '{"a": {}, "b": [1, {"c": true, "d": null}]}'],
  ["[1.0,1.50,1e2,-0.0,-0,0.0001,0.00001]", "[1.0, 1.5, 100.0, -0.0, 0, 0.0001, 1e-05]"],
  [
    "[1e15,1e16,1.5e300,1e999,1e21,1e-7]",
    "[1000000000000000.0, 1e+16, 1.5e+300, Infinity, 1e+21, 1e-07]",
  ],
  ["123456789012345678901234567890", "123456789012345678901234567890"],
  ['"é😀\\u007f\\u0001\\n\\"/\\ud800"', '"\\u00e9\\ud83d\\ude00\\u007f\\u0001\\n\\"/\\ud800"'],
  ['{"😀":1,"\\uffff":2,"10":3,"9":4}', '{"10": 3, "9": 4, "\\uffff": 2, "\\ud83d\\ude00": 1}'],
  ['{"__proto__":1.0,"rawJSON":"x"}', '{"__proto__": 1.0, "rawJSON": "x"}'],
];

for (const [text, expected] of cases) {
  Deno.test(`pythonDumps() writes ${text} as Python does`, () => {
    strictEqual(pythonDumps(parseExact(text), { ascii: true }), expected);
  });
}

Deno.test("pythonDumps() can leave other alphabets as they are", () => {
  strictEqual(pythonDumps({ é: "😀\n" }, { ascii: false }), '{"é": "😀\\n"}');
});

Deno.test("what pythonDumps() writes reads back as the same value", async () => {
  const property = fc.property(fc.json({ stringUnit: "binary" }), fc.boolean(), (text, ascii) => {
    deepStrictEqual(JSON.parse(pythonDumps(parseExact(text), { ascii })), JSON.parse(text));
  });
  await fc.assert(property, { seed: 1 });
});

Deno.test("parseExact() gives every number back as it was written", async () => {
  const number = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,20})?([eE][+-]?\d{1,2})?$/);
  const property = fc.property(number, fc.constantFrom("", " ", "\n"), (source, space) => {
    strictEqual(JSON.stringify(parseExact(`{"n":${space}${source}}`)), `{"n":${source}}`);
    strictEqual(numberOf(parseExact(source)), Number(source));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
