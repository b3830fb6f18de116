import { strictEqual } from "node:assert";
import * as fc from "fast-check";
import { globMatcher } from "./glob.ts";

const cases: [glob: string, name: string, matches: boolean][] = [
  ["delete_*", "delete_item", true],
  ["delete_*", "undelete_item", false],
  ["Delete", "delete", false],
  ["*", "a/b.\n", true],
  ["?", "😀", true],
  ["[a-c]x", "bx", true],
  ["[!a-c]x", "bx", false],
  ["[^a]", "^", true],
  ["[]a]", "]", true],
  ["[!]a]", "b", true],
  ["[a-]", "-", true],
  ["[z-a]", "m", false],
  ["[abc", "[abc", true],
  ["[!]", "[!]", true],
  ["{a,b}", "a", false],
  ["a\\*", "a\\b", true],
  [`${"*a".repeat(40)}b`, "a".repeat(120), false],
];

for (const [glob, name, matches] of cases) {
  Deno.test(`${glob.slice(0, 20)} ${matches ? "matches" : "does not match"} ${JSON.stringify(name.slice(0, 20))}`, () => {
    strictEqual(globMatcher(glob)(name), matches);
  });
}

Deno.test("stars and question marks agree with a regular expression", async () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
  await fc.assert(
    fc.property(text("a", "b", "*", "?"), text("a", "b"), (glob, name) => {
      const pattern = new RegExp(`^${glob.replaceAll("?", ".").replaceAll("*", ".*")}$`);
      strictEqual(globMatcher(glob)(name), pattern.test(name));
    }),
    { seed: 5, numRuns: 2000 },
  );
});
