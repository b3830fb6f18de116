import { deepStrictEqual } from "node:assert";
import { matching } from "./names.ts";

const agents = [
  { id: "A1", name: "Engineering Agent", handle: "eng" },
  { id: "a2", name: "Eng", handle: "eng-2" },
  { id: "a3", name: "研究" },
  { id: "a4", name: "設計" },
  { id: "a5", name: "Twin" },
  { id: "a6", name: "TWIN" },
  { id: "a7", name: "🙂" },
  { id: "a8", name: "C# reviewer", handle: "c-reviewer" },
  { id: "a9", name: "C++ reviewer", handle: "c-reviewer-2" },
];

const cases = [
  ["an id in any case", "a1", ["A1"]],
  ["a handle before somebody else's name", "@ENG", ["A1"]],
  ["a name by its slug", "engineering-agent", ["A1"]],
  ["no part of a name", "engineering", []],
  ["one name in another alphabet", "研究", ["a3"]],
  ["every name that is the same", "twin", ["a5", "a6"]],
  ["an exact name before one in another case", "Twin", ["a5"]],
  ["a name by its signs", "c++ Reviewer", ["a9"]],
  ["no name with other signs", "C* reviewer", []],
  ["no name with fewer signs", "C+ reviewer", []],
  ["a name with no letters", "🙂", ["a7"]],
  ["nothing for other symbols", "?", []],
  ["nothing for an empty word", "", []],
];

for (const [behaviour, wanted, ids] of cases) {
  Deno.test(`matching() finds ${behaviour}`, () => {
    deepStrictEqual(matching(agents, wanted).map(({ id }) => id), ids);
  });
}
