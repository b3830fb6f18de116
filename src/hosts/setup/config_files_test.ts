import { deepStrictEqual, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { JsonFile } from "./config_files.ts";

Deno.test("setting or deleting an entry keeps every other entry and comment, however laid out", async () => {
  const path = Deno.makeTempFileSync();
  const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " /* note */ ", " // note, too\n  ");
  const member = fc.tuple(gap, gap);
  const layout = fc.tuple(
    fc.array(member, { maxLength: 3 }),
    fc.nat(4),
    fc.boolean(),
    fc.boolean(),
  );
  try {
    await fc.assert(
      fc.property(layout, ([gaps, ours, trailingComma, deleting]) => {
        const name = (index) => index === ours ? "papaya" : `other${index}`;
        const members = gaps.map(([before, after], at) =>
          `${before}"${name(at)}": {"n": ${at}}${after}`
        );
        const text = `{"servers": {${members.join(",")}${
          trailingComma && gaps.length ? "," : ""
        }}}`;
        Deno.writeTextFileSync(path, text);
        const file = new JsonFile(path);
        const { papaya: _, ...others } = file.get("servers");
        const value = deleting ? undefined : { command: "x" };
        file.set(["servers", "papaya"], value);
        file.save();

        const { papaya, ...kept } = new JsonFile(path).get("servers");
        deepStrictEqual(JSON.stringify([papaya, kept]), JSON.stringify([value, others]));
        const written = Deno.readTextFileSync(path);
        strictEqual(written.split("note").length, text.split("note").length, written);
        ok(!text.includes("\r\n") || /[^\r]\n/.test(text) || !/[^\r]\n/.test(written), written);
      }),
      { seed: 5, numRuns: 300 },
    );
  } finally {
    Deno.removeSync(path);
  }
});
