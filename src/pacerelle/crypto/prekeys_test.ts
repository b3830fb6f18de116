import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { KeyTransaction } from "./key_store.ts";
import * as prekeys from "./prekeys.ts";

const DAY = 86_400_000;

function keyStore() {
  const saved = new Map();
  const records = {
    get: (name) => saved.get(name),
    set: (name, value) => saved.set(name, JSON.parse(JSON.stringify(value))),
    delete: (name) => saved.delete(name),
    all: { entries: () => [...saved] },
  };
  function change(step) {
    const keys = new KeyTransaction(records);
    const result = step(keys);
    keys.save();
    return result;
  }
  change(prekeys.createIdentity);
  return {
    change,
    ids: (kind) => change((keys) => keys.names(kind).map(([, id]) => id)),
    publish(day) {
      const bundle = change((keys) => prekeys.currentBundle(keys, day * DAY));
      change((keys) => prekeys.retireSignedPrekeys(keys, bundle, day * DAY));
      return bundle.signed_prekey_id;
    },
  };
}

Deno.test("signed and Kyber prekeys rotate after 7 days, and go 90 days after that", () => {
  const { change, ids, publish } = keyStore();
  const first = publish(1);
  change((keys) => keys.set(["kyber use", first, first, "base"], true));
  strictEqual(publish(7), first);
  // However long we were away, it was on the gateway until now.
  const second = publish(400);
  ok(second !== first);
  const third = publish(490);
  deepStrictEqual([ids("signed prekey"), ids("kyber use")], [[first, second, third], [first]]);
  publish(491);
  deepStrictEqual(["signed prekey", "kyber prekey", "kyber use"].map(ids), [
    [second, third],
    [second, third],
    [],
  ]);
});

Deno.test("with 5,000 one-time keys unused, the newest are published again and none is made", () => {
  const { change } = keyStore();
  let last;
  for (let start = 0; start < 100; start++) last = change(prekeys.oneTimeKeysToPublish);
  deepStrictEqual(change(prekeys.oneTimeKeysToPublish), last);
  change((keys) => prekeys.setOneTimeKey(keys, last[0].prekey_id, undefined));
  strictEqual(change(prekeys.oneTimeKeysToPublish)[0].prekey_id, last.at(-1).prekey_id + 1);
});
