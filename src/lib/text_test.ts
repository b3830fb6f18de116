import { deepStrictEqual, doesNotMatch, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { backoffMs } from "./backoff.ts";
import { parseTimestamp } from "./clock.ts";
import { LineSplitter } from "./lines.ts";
import { redact } from "./redact.ts";
import { clip, duration, length, quoted, slug } from "./text.ts";

const anyText = fc.string({
  unit: fc.constantFrom("a", " ", "😀", "\n", "\r", "\x1b", "\u2028", ">"),
});

Deno.test("clip() stays within its limit, and never splits a character", async () => {
  const property = fc.property(anyText, fc.nat(12), (text, limit) => {
    const clipped = clip(text, limit);
    ok(length(clipped) <= limit && clipped.isWellFormed());
    strictEqual(clipped === text, length(text) <= limit);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

Deno.test("no line of quoted() text can pass for an unquoted one", async () => {
  const property = fc.property(anyText, (text) => {
    ok(quoted(text).split(/\r|\n|\u2028/).every((line) => line.startsWith("> ")));
    doesNotMatch(quoted(text), /\p{Cc}(?<!\n)/u);
  });
  await fc.assert(property, { seed: 1 });
});

Deno.test("LineSplitter gives the same lines however the text is cut up", async () => {
  const property = fc.property(fc.array(anyText), (chunks) => {
    const split = (pieces) => {
      const lines = [];
      const splitter = new LineSplitter(5, (line, cut) => lines.push([line, cut]));
      for (const piece of pieces) splitter.push(piece);
      splitter.end();
      return lines;
    };
    deepStrictEqual(split(chunks), split([chunks.join("")]));
    ok(split(chunks).every(([line]) => line.length <= 5));
  });
  await fc.assert(property, { seed: 1 });
});

const cases = [
  [slug, "@Eng Agent!", "eng-agent"],
  [slug, "日本", "agent"],
  [duration, 1234, "1.2s"],
  [duration, 59_600, "1m 0s"],
  [duration, 90_000_000, "1d 1h"],
  [redact, "use pagc_a-B_1, ok", "use pagc_***, ok"],
  [redact, "Bearer abcdefgh.ij and eyJa.b.c", "Bearer *** and ***"],
  [redact, "wss://host/ws?token=s3cret&x=1", "wss://host/ws?token=***&x=1"],
  [redact, "the bearer of news", "the bearer of news"],
  [parseTimestamp, "2026-03-04T10:00:00", Date.UTC(2026, 2, 4, 10)],
  [parseTimestamp, "2026-03-04T10:00:00.123456+01:00", Date.UTC(2026, 2, 4, 9, 0, 0, 123)],
  [parseTimestamp, "soon", undefined],
];

for (const [convert, given, expected] of cases) {
  Deno.test(`${convert.name}(${given}) is ${expected}`, () =>
    strictEqual(convert(given), expected));
}

Deno.test("backoffMs() doubles up to its ceiling, with jitter in the upper half", () => {
  const waits = (random) => [1, 2, 3, 2000].map((n) => backoffMs(n, { random: () => random }));
  deepStrictEqual([waits(0), waits(1)], [[500, 1000, 2000, 15_000], [1000, 2000, 4000, 30_000]]);
});
