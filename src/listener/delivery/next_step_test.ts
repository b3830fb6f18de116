import { deepStrictEqual, strictEqual } from "node:assert";
import { afterPerson, checksState, nextStep } from "./next_step.ts";

/** `"test:failed lint:passed"` as checks. */
const checks = (text) =>
  text.split(" ").filter(Boolean).map((each) => each.split(":"))
    .map(([name, result]) => ({ name, result }));
const red = (commit, more = {}) => ({ commit, checks: "test:failed", ...more });
const comments = (...keys) => ({ comments: keys.map((key) => ({ key })) });

/** Each story is a series of looks, with what each one leads to. */
const stories = {
  "a commit gets one try": [[red("a"), "checks"], [red("a"), "tell checks"], [red("a"), "nothing"]],
  "two tries in a row are the most": [[red("a"), "checks"], [red("b"), "checks"], [
    red("c"),
    "tell checks",
  ]],
  "passing ends a run of tries": [
    [red("a"), "checks"],
    [red("b"), "checks"],
    [{ commit: "c", checks: "test:passed" }, "nothing"],
    [red("d"), "checks"],
  ],
  "another check's passing, or no checks, ends no run of tries": [
    [red("a"), "checks"],
    [red("b"), "checks"],
    [{ commit: "c" }, "nothing"],
    [{ commit: "c", checks: "lint:passed" }, "nothing"],
    [red("c"), "tell checks"],
  ],
  "a failure waits for other checks, and for the base's, but not for ever": [
    [{ checks: "test:failed lint:pending" }, "nothing"],
    [{ checks: "test:failed", baseChecks: "test:pending" }, "nothing"],
    [{ checks: "test:failed lint:pending", isRecent: false }, "checks"],
  ],
  "a check that was cancelled is not waited for": [
    [{ checks: "test:failed lint:halted" }, "checks"],
  ],
  "what the base fails too gets no try, until the base is mended": [
    [red("a", { baseChecks: "test:failed" }), "tell base_fails"],
    [red("a", { baseChecks: "test:passed lint:failed" }), "checks"],
  ],
  "comments wait for a look that finds no more": [
    [comments("1"), "nothing"],
    [comments("1", "2"), "nothing"],
    [comments("1", "2"), "review"],
  ],
  "a conflict goes before checks, and is not one while GitHub works it out": [
    [{ mergeable: undefined }, "nothing"],
    [red("a", { mergeable: false }), "conflict"],
    [{ mergeable: undefined }, "nothing"],
    [{ mergeable: false }, "tell conflict"],
  ],
  "someone else's commit stops everything": [
    [red("a", { isOurs: false, mergeable: false }), "tell pushed_by_other"],
    [red("a", { isOurs: false }), "nothing"],
  ],
  "an instruction is only told": [[red("a", { canResume: false }), "tell checks"]],
};

for (const [name, looks] of Object.entries(stories)) {
  Deno.test(`nextStep(): ${name}`, () => {
    let follow = {};
    const steps = looks.map(([given]) => {
      const usual = { commit: "a", isOurs: true, mergeable: true, isRecent: true, canResume: true };
      const next = nextStep({
        ...usual,
        comments: [],
        ...given,
        checks: checks(given.checks ?? ""),
        baseChecks: checks(given.baseChecks ?? ""),
      }, follow);
      follow = next.follow;
      return [next.step.do, next.step.why].filter(Boolean).join(" ");
    });
    deepStrictEqual(steps, looks.map(([, step]) => step));
  });
}

Deno.test("afterPerson() gives new commits their tries back", () => {
  const { checkTries } = afterPerson({ checkTries: { commit: "a", count: 2, names: [] } });
  deepStrictEqual(checkTries, { commit: "a", count: 0, names: [] });
});

Deno.test("checksState() calls nothing passing that has not passed", () => {
  const cases = {
    "": "none",
    "a:skipped": "none",
    "a:passed b:pending": "pending",
    "a:passed b:skipped": "passing",
  };
  for (const [given, state] of Object.entries(cases)) {
    strictEqual(checksState(checks(given)), state);
  }
});
