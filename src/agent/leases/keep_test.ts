import { strictEqual } from "node:assert";
import { refusalOf } from "./keep.ts";

const cases = [
  [{ reason: "leased", holderSession: "held" }, "race"],
  [{ reason: "hosted_running" }, "handled_in_papaya"],
  [{ reason: "hosted_fallback_guard" }, "handled_in_papaya"],
  [{ reason: "held_by_other_machine" }, "held_elsewhere"],
  [{ reason: "picked_up_by_other_machine" }, "held_elsewhere"],
  [{ reason: "item_closed" }, "not_routed_here"],
  [{ reason: "something new" }, "not_routed_here"],
  [{ holderSession: "held" }, "held_elsewhere"],
  [{ holderSession: "routed" }, "not_routed_here"],
  [{ holderConnection: "papaya-hosted" }, "handled_in_papaya"],
  [{}, "race"],
];

for (const [conflict, expected] of cases) {
  Deno.test(`refusalOf(${JSON.stringify(conflict)}) is ${expected}`, () => {
    strictEqual(refusalOf(conflict), expected);
  });
}
