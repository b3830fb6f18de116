import { deepStrictEqual, strictEqual } from "node:assert";
import { judge, resultsTable } from "./report.ts";

const result = {
  name: "a case",
  targets: [],
  samples: new Map([
    ["ours", [{ ms: 1, mb: 30, perSecond: 800 }, { ms: 2 }, { ms: 9 }]],
    ["slow", [{ ms: 100, mb: 40, perSecond: 100 }]],
    ["quick", [{ ms: 10, mb: 100 }]],
  ]),
};

const cases = [
  [{ metric: "ms", timesBetter: 30, than: ["slow"] }, "50.0x", true],
  [{ metric: "ms", timesBetter: 30, than: ["slow", "quick"] }, "5.00x", false],
  [{ metric: "perSecond", timesBetter: 8, than: ["slow"] }, "8.00x", true],
  [{ metric: "mb", atMostShare: 0.6, of: ["quick"] }, "30%", true],
  [{ metric: "mb", atMostShare: 0.6, of: ["quick", "slow"] }, "75%", false],
  [{ metric: "ms", under: 2 }, "2.00 ms", false],
  [{ metric: "ms", timesBetter: 1, than: ["misspelt"] }, "NaNx", false],
];

for (const [target, measured, met] of cases) {
  Deno.test(`judge() finds ${JSON.stringify(target)} ${met ? "met" : "missed"}`, () => {
    const verdict = judge(result, target);
    deepStrictEqual([verdict.measured, verdict.met], [measured, met]);
  });
}

Deno.test("resultsTable() gives the median and the middle half", () => {
  strictEqual(
    resultsTable([result])[2],
    "| a case | ours | 2.00 ms (1.50–5.50) |  | 800/s |  | 30.0 MB |  |",
  );
});
