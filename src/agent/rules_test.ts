import { deepStrictEqual, strictEqual } from "node:assert";
import { parseExact } from "../lib/json.ts";
import { ruleCheck } from "./rules.ts";

const needs = (substring) => ({ require_substring: { tool: "post_*", substring } });

const cases: [string, unknown, string, boolean][] = [
  ["denies a matching tool", { deny_tool: "post_*" }, "{}", true],
  ["leaves other tools alone", { deny_tool: "post" }, "{}", false],
  ["ignores a substring beside a denial", { deny_tool: "other", ...needs("x") }, "{}", false],
  ["reads the substring beside an empty denial", { deny_tool: "", ...needs("x") }, "{}", true],
  ["minds case", needs("Scout"), '{"a":"scout"}', true],
  [
    "searches sorted, spaced JSON",
    needs('"a": "é", "b": [1.0, 2]'),
    '{"b":[1.0,2],"a":"é"}',
    false,
  ],
  ["sees escapes as written", needs("a\\nb"), '{"t":"a\\nb"}', false],
  ["searches a string as it is", needs('"hi"'), '"say \\"hi\\""', false],
  ["can require a space", needs(" "), '"none"', true],
  ["takes missing input for null", needs("null"), "null", false],
  ["skips an empty substring", needs(""), "{}", false],
  ["skips prose", null, "{}", false],
  ["skips shapes that it does not know", { deny_tool: ["post_message"], limit: 3 }, "{}", false],
];

for (const [behaviour, enforce, input, denied] of cases) {
  Deno.test(`a rule check ${behaviour}`, () => {
    const check = ruleCheck(["junk", null, { id: "r", text: "Text.", enforce }]);
    strictEqual(check("post_message", () => parseExact(input)) !== undefined, denied);
  });
}

Deno.test("a denial names each broken rule, in order", () => {
  const rules = [needs("-- S"), { deny_tool: "other" }, { deny_tool: "*" }]
    .map((enforce, id) => ({ id, text: "Be\ncareful.", enforce }));
  deepStrictEqual(ruleCheck(rules)("post_it", () => ({})).split("\n"), [
    'Blocked by agent rule [0]: Be careful. (The input of post_it must contain "-- S".)',
    "Blocked by agent rule [2]: Be careful. (post_it is not allowed.)",
  ]);
});
