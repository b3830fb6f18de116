import { deepStrictEqual } from "node:assert";
import { newHeld, newState, reduce } from "./state.ts";

const subject = "thread:1";
const held = (more = {}) => ({ ...newHeld("box-e5-i-0a1b2c3d", 60, 100), ...more });
const holding = (more) => ({ leases: { [subject]: held(more) } });
const returning = (more) => ({ leases: {}, returning: [{ subject, held: held(more) }] });
const lost = { losses: [{ subject, how: "expired" }] };

// What it does, the fields before, the change, and the fields that differ after.
const cases = [
  ["notes a turn", {}, { type: "hook_ran", at: 7, host: "h", inTurn: true }, {
    hooked: true,
    activeAt: 7,
    host: "h",
    inTurn: true,
  }],
  [
    "stays in a turn through a compaction",
    { inTurn: true, host: "h" },
    { type: "hook_ran", at: 7 },
    { hooked: true, activeAt: 7 },
  ],
  ["notes the context", {}, { type: "context_seen", at: 7, hash: "x" }, {
    seen: { hash: "x", at: 7 },
  }],
  ["records a lease", {}, { type: "reserved", held: held({ open: [5] }) }, holding({ open: [5] })],
  ["adds events to a lease, which keeps its id", holding({ open: [5], kept: true }), {
    type: "reserved",
    held: held({ sessionId: "other", open: [5, 6], renewedAt: 200 }),
  }, holding({ open: [5, 6], kept: true, renewedAt: 200 })],
  ["forgets a loss when the work is taken up again", lost, {
    type: "reserved",
    held: held({ kept: true }),
  }, { ...holding({ kept: true }), losses: [] }],
  [
    "still tells of a loss when only a reply is reserved",
    lost,
    { type: "reserved", held: held() },
    holding(),
  ],
  [
    "renews",
    holding(),
    { type: "renewed", at: 200, ttlSeconds: 30 },
    holding({ renewedAt: 200, ttlSeconds: 30 }),
  ],
  ["does not bring a lease back by renewing", {}, { type: "renewed", at: 200 }, {}],
  ["records a loss", holding(), { type: "lost", held: held(), how: "expired" }, {
    leases: {},
    ...lost,
  }],
  ["ignores the loss of a lease since taken anew", holding({ renewedAt: 200 }), {
    type: "lost",
    held: held(),
    how: "expired",
  }, {}],
  [
    "ignores the loss of a lease since let go",
    {},
    { type: "lost", held: held(), how: "expired" },
    {},
  ],
  ["forgets a loss that was told", lost, { type: "losses_told", subjects: [subject] }, {
    losses: [],
  }],
  ["keeps a loss that was not", lost, { type: "losses_told", subjects: ["thread:2"] }, {}],
  ["returns a lease whose events are answered", holding({ open: [5] }), {
    type: "answered",
    events: [5, 9],
  }, returning({ finished: [5] })],
  [
    "holds a lease for an open event",
    holding({ open: [5, 6] }),
    { type: "answered", events: [5] },
    holding({ open: [6], finished: [5] }),
  ],
  [
    "holds a kept lease",
    holding({ open: [5], kept: true }),
    { type: "answered", events: [5] },
    holding({ kept: true, finished: [5] }),
  ],
  ["gives up a lease with open events", holding({ open: [5] }), {
    type: "answered",
    events: [],
    giveUp: true,
  }, returning({ open: [5] })],
  [
    "stops keeping a lease whose work has ended",
    holding({ kept: true }),
    { type: "work_ended" },
    holding(),
  ],
  ["forgets a lease without a loss", holding(), { type: "forgotten" }, { leases: {} }],
  ["queues a return", {}, { type: "to_return", held: held() }, returning()],
  [
    "finishes the first of two returns",
    { returning: [{ subject, held: held({ open: [5] }) }, { subject, held: held() }] },
    { type: "returned" },
    returning(),
  ],
];

for (const [behaviour, fields, change, changed] of cases) {
  Deno.test(`reduce() ${behaviour}`, () => {
    const before = { ...newState("c", "box-i-0a1b2c3d", 0), ...fields };
    const expected = structuredClone({ ...before, ...changed });
    const copy = structuredClone(before);
    const after = reduce(before, { subject, ...change });
    deepStrictEqual(JSON.parse(JSON.stringify(after)), expected);
    deepStrictEqual(before, copy);
  });
}
