import { ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { Transcript } from "./transcript.ts";

function transcriptOf(chunks, limits) {
  const transcript = new Transcript(limits);
  for (const chunk of chunks) transcript.push(chunk);
  return transcript.text();
}

Deno.test("Transcript keeps a start and an end, and counts what lay between", async () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom("a", "b", " ", "é") }), {
    maxLength: 20,
  });
  await fc.assert(
    fc.property(chunks, (chunks) => {
      const [whole, kept] = [chunks.join(""), transcriptOf(chunks, { start: 10, end: 20 })];
      if (whole.length <= 30) return strictEqual(kept, whole);
      const [start, note, end] = kept.split("\n");
      ok(whole.startsWith(start) && whole.endsWith(end) && start.length + end.length <= 30);
      strictEqual(note, `[${whole.length - start.length - end.length} characters left out]`);
    }),
    { seed: 1 },
  );
});

Deno.test("Transcript keeps no half of a token at either side of the gap", () => {
  const kept = transcriptOf(["a pagc_FIRSTSECRET b c d pagc_SECONDSECRET z"], {
    start: 12,
    end: 10,
  });
  strictEqual(kept, "a \n[40 characters left out]\n z");
});
