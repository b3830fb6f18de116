import { strictEqual, throws } from "node:assert";
import { pythonPattern } from "./python_pattern.ts";

// Each verdict is that of Python's re.search(pattern, text, re.IGNORECASE).
const searches = [
  ['work_item.*"kind": "bug"', 'work_item.assigned {"kind": "BUG"}', true],
  ["\\Awork", "Awork", false],
  ["item\\Z", "an item", true],
  ["(?s)(?i)a.c", "abc", true],
  ["(?-i:Bug)", "bug", false],
  ["(?x) a b  # why\n [ ]c", "ab c", true],
  ["(?P<twice>ab)-(?P=twice)", "ab-AB", true],
  ["(a)\\1\\060", "aa0", true],
  ["^a{,2}$", "aa", true],
  ["a{}b{x", "a{}b{x", true],
  ["[]a]", "]", true],
  ["[^]a]", "]a", false],
  ["[a\\-z]", "b", false],
  ["[\\w-]+$", "a-b", true],
  ["a\\-b\\ \\#\\/", "a-b #/", true],
  ["a(?#note)+$", "aaa", true],
  ["(?<!not )done", "not done", false],
  ["\\\\u00e9", "caf\\u00e9", true],
];
for (const [pattern, text, found] of searches) {
  Deno.test(`${JSON.stringify(pattern)} ${found ? "finds" : "misses"} ${text}`, () => {
    strictEqual(pythonPattern(pattern).test(text), found);
  });
}

const refusals = [
  ["a++", /possessive/],
  ["(?>a)", /atomic group/],
  ["(a)?(?(1)b)", /conditional group/],
  ["\\N{DASH}", /named character/],
  ["(a)?\\1", /may not have matched/],
  ["(a)|\\1", /may not have matched/],
  ["(?<name>a)", /group is unknown/],
  ["\\p{L}", /escape is unknown/],
  ["(a", /never closed/],
  ["a)", /closes nothing/],
  ["*a", /nothing to repeat/],
  ["[a", /ends too soon/],
  ["[z-a]", /out of order/],
  ["(".repeat(200), /nest too deeply/],
];
for (const [pattern, message] of refusals) {
  Deno.test(`${pattern.slice(0, 20)} is refused by name`, () => {
    throws(() => pythonPattern(pattern), { message, exitCode: 2 });
  });
}
