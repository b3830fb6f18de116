import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { KeyTransaction } from "./key_store.ts";
import * as prekeys from "./prekeys.ts";

const DAY = 86_400_000;

function keyStore() {
  const saved = new Map();
  const counts = { scans: 0 };
  const records = {
    get: (name) => saved.get(name),
    set: (name, value) => saved.set(name, JSON.parse(JSON.stringify(value))),
    delete: (name) => saved.delete(name),
    entries: () => (counts.scans++, [...saved]),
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
    counts,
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

Deno.test("publishing reads the whole store only to delete a signed prekey", () => {
  const { change, publish, counts } = keyStore();
  publish(1);
  const before = counts.scans;
  publish(2);
  publish(9);
  change(prekeys.createOneTimeKeys);
  strictEqual(counts.scans, before);
});
