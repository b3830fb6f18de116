import { strictEqual } from "node:assert";
import { summary } from "./test_report.ts";

const PASSED = '<testcase name="a"></testcase>';
const FAILED = '<testcase name="b"><failure message="no"/></testcase>';
const skipped = (name) => `<testcase name="${name}"><skipped/></testcase>`;

const cases = [
  ["adds runs up", [[PASSED + FAILED, false], [PASSED, true]], "2 passed, 1 failed"],
  ["counts a run that died as a failure", [[PASSED, true], ["", false]], "1 passed, 1 failed"],
  [
    "says why tests were left out",
    [[["c [needs sh]", "d [needs git]", "e [needs git]", "filtered"].map(skipped).join(""), true]],
    "Left out, for want of git: 2\nLeft out, for want of sh: 1\n0 passed, 0 failed, 4 skipped",
  ],
];

for (const [behaviour, runs, expected] of cases) {
  Deno.test(`summary() ${behaviour}`, () => {
    strictEqual(summary(runs.map(([report, success]) => ({ report, success }))), expected);
  });
}
