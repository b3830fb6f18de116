import { deepStrictEqual } from "node:assert";
import { effectOf } from "./notice.ts";

const tagged = (id, kind = "l") => `box-e${id}-${kind}-0a1b2c3d`;
const [listener, session] = ["box-l-0a1b2c3d", "box-i-0a1b2c3d"];
const [now, soon] = [{ rebidInMs: 0 }, { rebidInMs: 5000 }];

const cases = [
  ["drops what a holder names", "holder", tagged(5), {}, { drop: 5 }],
  ["drops only what a holder names", "holder", tagged(9), { reservedAt: 10 }, { drop: 9 }],
  ["bids again after a holder did another", "holder", tagged(3), { lostTo: tagged(3) }, {
    drop: 3,
    ...now,
  }],
  ["drops what came before an untagged listener's reserve", "holder", listener, { reservedAt: 8 }, {
    dropBefore: 8,
  }],
  [
    "bids for what came during an untagged listener's run",
    "holder",
    listener,
    { lostTo: listener },
    now,
  ],
  ["takes a nameless holder for a listener", "holder", undefined, { reservedAt: 8 }, {
    dropBefore: 8,
  }],
  ["ignores an earlier holder's notice", "holder", listener, { lostTo: tagged(5) }, {}],
  ["takes any holder for one that was not named", "expired", listener, { lostTo: "" }, now],
  [
    "bids for what came while a session held the subject",
    "holder",
    session,
    { lostTo: session },
    soon,
  ],
  ["keeps what a session that names no event outbid us for", "holder", session, {
    lostTo: session,
    reservedAt: 8,
  }, soon],
  ["keeps what a session never raced for", "holder", session, { reservedAt: 8 }, soon],
  ["lets a session announce what else it answered", "holder", tagged(3, "i"), {}, {
    drop: 3,
    ...soon,
  }],
  ["lets it do so after a decline too", "declined", tagged(3, "g"), {}, soon],
  ["does not wait for a session whose lease expired", "expired", session, { lostTo: session }, now],
  ["bids again after an expiry", "expired", tagged(5), { lostTo: tagged(5) }, now],
  ["bids again after a decline", "declined", listener, { lostTo: listener, reservedAt: 8 }, now],
  ["bids again after a revocation", "revoked", listener, { lostTo: listener }, now],
  ["drops everything that a person takes", "human", listener, {}, { dropBefore: Infinity }],
  ["does nothing when a lease is taken", undefined, listener, { lostTo: listener }, {}],
];

for (const [behaviour, reason, holderSession, waiting, expected] of cases) {
  Deno.test(`effectOf() ${behaviour}`, () => {
    const effect = effectOf({ subject: "s", reason, holderSession }, waiting);
    const stated = Object.entries(effect).filter(([, value]) => value !== undefined);
    deepStrictEqual(Object.fromEntries(stated), expected);
  });
}
