import { strictEqual } from "node:assert";
import { isNewer } from "./versions.ts";

const ascending = [
  "",
  "0.9.0",
  "1.0.0-1",
  "1.0.0-alpha",
  "1.0.0-alpha.1",
  "1.0.0-alpha.beta",
  "1.0.0-beta.2",
  "1.0.0-beta.11",
  "1.0.0",
  "1.0.1",
  "1.9.0",
  "1.10.0",
  "2.0.0",
];

Deno.test("isNewer() orders every pair of versions", () => {
  for (const [i, a] of ascending.entries()) {
    for (const [j, b] of ascending.entries()) strictEqual(isNewer(a, b), i > j, `${a} after ${b}`);
  }
});
