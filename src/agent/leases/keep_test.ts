import { fail, strictEqual } from "node:assert";
import { keepLease, refusalOf } from "./keep.ts";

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

Deno.test("keepLease() does not go on with a renewal that it reads after its time was up", async () => {
  let time = 300_000;
  const end = await keepLease({
    api: {
      reserve() {
        time += 590_000;
        return Promise.resolve({ granted: true, renewed: true, ttlSeconds: 900 });
      },
    },
    clock: { now: () => time, after: () => () => {} },
    lease: { subject: "work_item:1", sessionId: "l-1" },
    ttlSeconds: 900,
    askedAt: 0,
    marginMs: 15_000,
    signal: new AbortController().signal,
    onExtended: () => fail("It was extended."),
  });
  strictEqual(end, "lapsing");
});
