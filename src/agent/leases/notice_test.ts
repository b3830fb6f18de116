import { deepStrictEqual } from "node:assert";
import { effectOf } from "./notice.ts";

const tagged = (id) => `box-e${id}-l-0a1b2c3d`;
const plain = "box-l-0a1b2c3d";

// Event 5 waits here.
const cases = [
  ["drops what a holder names", "holder", tagged(5), null, { drop: 5 }],
  ["drops a later event that a holder names", "holder", tagged(9), null, { drop: 9 }],
  ["bids again after a holder did another", "holder", tagged(3), tagged(3), { drop: 3, rebid: 5 }],
  ["drops what lost to an untagged holder", "holder", plain, plain, { drop: 5 }],
  ["keeps what never lost to an untagged holder", "holder", plain, null, {}],
  ["ignores an earlier holder's notice", "holder", plain, tagged(5), {}],
  ["takes any holder for one that was not named", "holder", plain, "", { drop: 5 }],
  ["bids again after an expiry", "expired", tagged(5), tagged(5), { rebid: 5 }],
  ["bids again after a decline", "declined", plain, plain, { rebid: 5 }],
  ["bids again after a revocation", "revoked", plain, plain, { rebid: 5 }],
  ["drops everything that a person takes", "human", plain, null, { drop: "subject" }],
  ["does nothing when a lease is taken", undefined, plain, plain, {}],
];

for (const [behaviour, reason, holderSession, lostTo, expected] of cases) {
  Deno.test(`effectOf() ${behaviour}`, () => {
    const effect = effectOf({ subject: "s", reason, holderSession }, { id: 5, lostTo });
    deepStrictEqual(JSON.parse(JSON.stringify(effect)), expected);
  });
}
