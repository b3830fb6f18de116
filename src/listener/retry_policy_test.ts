import { deepStrictEqual } from "node:assert";
import { settlementOf } from "./retry_policy.ts";

const stopped = { exitCode: 0, stopped: true };

// The last column is the outcome, what becomes of the event, and whether peers may take it.
const cases = [
  ["finishes a success", { exitCode: 0 }, 1, undefined, ["succeeded", "done", false]],
  ["finishes a failure that did work", { exitCode: 1 }, 60, undefined, ["failed", "done", false]],
  ["retries an instant failure", { exitCode: 1 }, 1, undefined, ["failed", "struck", true]],
  ["retries what never started", { exitCode: -1 }, 60, undefined, ["failed", "struck", true]],
  ["keeps an event through a usage limit", { exitCode: 1, unavailable: "limit" }, 60, undefined, [
    "failed",
    "unlucky",
    true,
  ]],
  ["declines whatever the status", { exitCode: 0, declined: "" }, 1, undefined, [
    "declined",
    "done",
    true,
  ]],
  ["repeats a run cut by a shutdown", stopped, 1, "shutdown", ["interrupted", "waiting", true]],
  ["repeats a run that lost its lease", stopped, 1, "lease_lost", ["interrupted", "waiting", true]],
  ["keeps a success that beat the stop", { exitCode: 0 }, 1, "shutdown", [
    "succeeded",
    "done",
    false,
  ]],
  ["ends what a person took away", stopped, 1, "taken_away", ["cancelled", "done", false]],
  ["offers a stalled run to peers", stopped, 1, "stalled", ["stalled", "done", true]],
];

for (const [behaviour, result, seconds, stopReason, expected] of cases) {
  Deno.test(`settlementOf() ${behaviour}`, () => {
    const { outcome, event, decline } = settlementOf(result, {
      durationMs: seconds * 1000,
      stopReason,
    });
    deepStrictEqual([outcome, event, decline !== null], expected);
  });
}
