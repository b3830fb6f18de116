/** Filters must mean what they mean to Python, so Python itself is asked. */

import { deepStrictEqual, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { parseExact } from "../../src/lib/json.ts";
import { pythonDumps } from "../../src/lib/python_json.ts";
import { pythonPattern } from "../../src/listener/filter/python_pattern.ts";
import { Machine } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";

/** The value of `answer(x)` for each of `inputs`. */
async function askPython(definition, inputs) {
  await using machine = new Machine();
  const script = `import json, re, sys\n${definition}\n` +
    "print(json.dumps([answer(x) for x in json.load(sys.stdin)]))";
  const { stdout, stderr } = await machine.run(["-W", "ignore", "-c", script], {
    program: await systemProgram("python3"),
    stdin: JSON.stringify(inputs),
  });
  strictEqual(stderr, "");
  return JSON.parse(stdout);
}

Deno.test("the canonical JSON of 6,000 values is Python's, byte for byte", async () => {
  const numbers = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/);
  const texts = await fc.sample(fc.oneof(fc.json({ stringUnit: "binary" }), numbers), {
    seed: 1,
    numRuns: 6000,
  });
  const expected = await askPython(
    "answer = lambda x: [json.dumps(json.loads(x), sort_keys=True, ensure_ascii=a) for a in (True, False)]",
    texts,
  );
  texts.forEach((text, index) => {
    const ours = [true, false].map((ascii) => pythonDumps(parseExact(text), { ascii }));
    deepStrictEqual(ours, expected[index], text);
  });
});

Deno.test("40,000 random patterns find what Python's find, or are refused", async () => {
  const pieces = String
    .raw`a b B 1 - _ . ^ $ * + ? *? {2} {,2} {1,} { } | ( ( ) ) (?: (?= (?! (?<= (?<!
    (?P<n> (?P=n) (?-i: (?x) (?s) (?#c) [ [^ ] ] a-b \A \Z \b \B \d \w \W \s \1 \- \] \x61 \141 \ # ,`
    .split(/\s+/).concat(" ");
  const anyPattern = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 7 });
  const patterns = await fc.sample(anyPattern, { seed: 1, numRuns: 40_000 });
  const texts = await fc.sample(
    fc.string({ unit: fc.constantFrom(..."aAbB1-_ ]{},#"), minLength: 1 }),
    {
      seed: 1,
      numRuns: 30,
    },
  );
  const expected = await askPython(
    `def answer(pattern):
      try: return [bool(re.search(pattern, text, re.I)) for text in ${JSON.stringify(texts)}]
      except re.error: return None`,
    patterns,
  );

  let compared = 0;
  patterns.forEach((pattern, index) => {
    if (!expected[index]) return;
    let ours;
    try {
      ours = pythonPattern(pattern);
    } catch (error) {
      return ok(/is not supported/.test(error.message), error.message);
    }
    compared++;
    deepStrictEqual(texts.map((text) => ours.test(text)), expected[index], pattern);
  });
  ok(compared > 5000, `only ${compared} were valid`);
});
