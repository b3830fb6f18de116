import { deepStrictEqual } from "node:assert";
import { mergeRefs } from "./refs.ts";

const MAIN = "refs/heads/main";
const REMOTE = "refs/remotes/origin/main";

const cases = [
  [
    "follows a branch that the person moved",
    { [MAIN]: "1" },
    { [MAIN]: "1" },
    { [MAIN]: "2" },
    "2",
  ],
  ["drops one that they deleted", { [MAIN]: "1" }, { [MAIN]: "1" }, {}, undefined],
  ["keeps one that a job moved", { [MAIN]: "1" }, { [MAIN]: "3" }, { [MAIN]: "2" }, "3"],
  [
    "keeps the one that is checked out",
    { [MAIN]: "1" },
    { [MAIN]: "1" },
    { [MAIN]: "2" },
    "1",
    MAIN,
  ],
];

for (const [behaviour, given, current, theirs, id, head] of cases) {
  Deno.test(`mergeRefs() ${behaviour}`, () => {
    deepStrictEqual(mergeRefs({ given, current, theirs, head }), id ? { [MAIN]: id } : {});
  });
}

Deno.test("mergeRefs() prefers the person's view of a remote, and a job's name to theirs", () => {
  const current = { [REMOTE]: "3", "refs/heads/fix/a": "3" };
  deepStrictEqual(
    mergeRefs({ given: {}, current, theirs: { [REMOTE]: "2", "refs/heads/fix": "2" } }),
    { ...current, [REMOTE]: "2" },
  );
});
