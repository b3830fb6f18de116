import { deepStrictEqual, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { cut, fold, width } from "./screen.ts";

const widths = [["abc", 3], ["日本語", 6], ["e\u0301", 1], ["🛒", 2], ["❤️", 2], ["👩🏽‍💻", 2], [
  "",
  0,
]];
for (const [text, columns] of widths) {
  Deno.test(`width() of "${text}" is ${columns}`, () => strictEqual(width(text), columns));
}

Deno.test("fold() breaks between words, and inside one that is too long", () => {
  deepStrictEqual(fold("> ", "one two three abcdefghijklmnopq", 15), [
    "> one two three",
    "  abcdefghijklm",
    "  nopq",
  ]);
});

Deno.test("fold() and cut() keep to the width, and fold() loses no character", async () => {
  const text = fc.string({
    unit: fc.constantFrom("a", "b", " ", "語", "🛒", "e\u0301"),
    size: "medium",
  });
  await fc.assert(
    fc.property(text, fc.integer({ min: 14, max: 60 }), (text, columns) => {
      const lines = fold("> ", text, columns);
      ok([...lines, cut(text, columns)].every((line) => width(line) <= columns));
      strictEqual(lines.join("").replaceAll(" ", ""), `>${text.replaceAll(" ", "")}`);
    }),
    { seed: 1 },
  );
});
