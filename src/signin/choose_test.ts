import { deepStrictEqual } from "node:assert";
import { matching } from "./choose.ts";

const agents = [
  { id: "A1", name: "Engineering Agent", handle: "eng" },
  { id: "a2", name: "Eng", handle: "eng-2" },
  { id: "a3", name: "研究" },
  { id: "a4", name: "設計" },
  { id: "a5", name: "Twin" },
  { id: "a6", name: "twin!" },
  { id: "a7", name: "🙂" },
];

const cases = [
  ["an id in any case", "a1", ["A1"]],
  ["a handle before somebody else's name", "@ENG", ["A1"]],
  ["a name by its slug", "engineering-agent", ["A1"]],
  ["no part of a name", "engineering", []],
  ["one name in another alphabet", "研究", ["a3"]],
  ["every name that is the same", "twin", ["a5", "a6"]],
  ["a name with no letters", "🙂", ["a7"]],
  ["nothing for other symbols", "?", []],
  ["nothing for an empty word", "", []],
];

for (const [behaviour, wanted, ids] of cases) {
  Deno.test(`matching() finds ${behaviour}`, () => {
    deepStrictEqual(matching(agents, wanted).map(({ id }) => id), ids);
  });
}
