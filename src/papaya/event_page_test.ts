import { deepStrictEqual, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { pageOf, parsePage } from "./event_page.ts";

const deep = (inner) => "[".repeat(4000) + inner + "]".repeat(4000);
const page = (events, rest = "") => parsePage(`{"events":[${events.join(",")}]${rest}}`);

const flawed = [
  ["nested 4,000 deep", `{"id":2,"payload":${deep("")}}`, "2", /nested more than 200/],
  ["nested deep around a number", `{"id":2,"payload":${deep("1.0")}}`, "2", /nested more than 200/],
  ["holding NaN", `{"payload":{"a":[NaN]},"id":2}`, "2", /holds NaN/],
  ["holding -Infinity", `{"id":2,"hold_off_ms":-Infinity}`, "2", /holds -Infinity/],
  ["with an id beyond 2^53", `{"id":9007199254740993}`, "9007199254740993", /no usable id/],
  ["with an id nested deep", `{"id":${deep("")}}`, `${"[".repeat(39)}…`, /no usable id/],
  ["that is no object", `NaN`, "null", /no usable id/],
  ["with a hold-off of 1e18", `{"id":2,"hold_off_ms":1e18}`, "2", /hold-off/],
  ["with a subject of 200 KB", `{"id":2,"subject":"${"x".repeat(200_000)}"}`, "2", /subject/],
  ["with an id far above the rest", `{"id":5000000000}`, "5000000000", /far above/],
];
for (const [what, odd, id, reason] of flawed) {
  Deno.test(`an event ${what} is named, and its neighbours arrive as they were written`, () => {
    const good = [`{"id":1,"payload":{"n":1.0}}`, `{"id":3,"payload":{"t":"NaN [{\\"]"}}`];
    const read = pageOf(page([good[0], odd, good[1]], `,"next_cursor":3`), 0);
    deepStrictEqual(read.events.map(({ envelope }) => JSON.stringify(envelope)), good);
    deepStrictEqual(read.unusable.map((each) => [each.id, reason.test(each.reason)]), [[id, true]]);
    strictEqual(read.position, 3);
  });
}

const FAR = 5e9;
const positions = [
  ["a far id that the cursor follows is not believed", 7, [8, FAR], FAR, false, [8], 8],
  ["nor is one that comes alone", 7, [FAR], FAR, false, [], 7],
  ["nor two that the cursor denies", 7, [FAR, FAR + 1], 9, false, [], 9],
  [
    "a jump is believed once an event follows it",
    7,
    [FAR, FAR + 1],
    FAR + 1,
    false,
    [FAR, FAR + 1],
    FAR + 1,
  ],
  ["or once more are promised", 7, [FAR], FAR, true, [FAR], FAR],
  ["a stream may start anywhere", 0, [FAR], FAR, false, [FAR], FAR],
  ["a wide gap is no jump", 812, [900_000], 900_000, false, [900_000], 900_000],
  ["a cursor beyond 2^53 is not taken", 7, [8], 2 ** 60, false, [8], 8],
  ["nor is a far cursor with no event to bear it out", 7, [8], FAR, false, [8], 8],
  ["a cursor past the events of others is", 7, [], 12, false, [], 12],
];
for (const [behaviour, since, ids, next_cursor, has_more, taken, position] of positions) {
  Deno.test(`pageOf(): ${behaviour}`, () => {
    const read = pageOf({ events: ids.map((id) => ({ id })), next_cursor, has_more }, since);
    deepStrictEqual([read.events.map(({ id }) => id), read.position], [taken, position]);
  });
}

Deno.test("cutting one event's NaN out of a page changes no other event", async () => {
  await fc.assert(fc.property(fc.jsonValue({ stringUnit: "binary" }), (payload) => {
    const text = JSON.stringify({ id: 2, payload });
    const { events } = pageOf(page([`{"id":1,"x":NaN}`, text]), 0);
    deepStrictEqual(events.map(({ envelope }) => JSON.stringify(envelope)), [text]);
  }));
});
