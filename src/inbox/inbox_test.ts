import { deepStrictEqual, ok, strictEqual, throws } from "node:assert";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { assertMode } from "../../tests/support/modes.ts";
import { needs } from "../../tests/support/needs.ts";
import { Inbox } from "./inbox.ts";

function scratch() {
  const root = Deno.makeTempDirSync();
  const folder = `${root}/store`;
  return { root, folder, [Symbol.dispose]: () => Deno.removeSync(root, { recursive: true }) };
}

const ids = (items) => items.map((item) => item.id);
const checkpoint = (id, more = {}) => ({
  id,
  summary: "s",
  nextAction: "n",
  status: "active",
  ...more,
});

function inAnotherProcess(folder, code) {
  const program = `import { Inbox } from "${import.meta.resolve("./inbox.ts")}";
    const inbox = new Inbox(${JSON.stringify(folder)}, { shared: true, durable: false }); ${code}`;
  return new Deno.Command(Deno.execPath(), { args: ["eval", program], stderr: "inherit" }).output()
    .then(({ stdout }) => new TextDecoder().decode(stdout));
}

Deno.test("an inbox agrees with a list, whatever is done to it", async () => {
  const id = fc.integer({ min: 0, max: 12 }).map(String);
  const recipient = fc.constantFrom("a", "b");
  const step = fc.tuple(fc.constantFrom("add", "show", "move", "process"), id, recipient);
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      using place = scratch();
      using inbox = new Inbox(place.folder, { durable: false, processedKept: 2 });
      const model = new Map();
      for (const [action, id, recipient] of steps) {
        const known = model.get(id);
        const open = known !== undefined && !known.done;
        if (action === "add") {
          strictEqual(inbox.add({ id, recipient, body: id }), !known);
          if (!known) model.set(id, { id, recipient, shown: false });
        } else if (action === "show") {
          strictEqual(inbox.markShown(id), open && !known.shown);
          if (open) known.shown = true;
        } else if (action === "move") {
          strictEqual(inbox.update(id, { recipient }), open);
          if (open && known.recipient !== recipient) {
            Object.assign(known, { recipient, shown: false });
          }
        } else {
          strictEqual(inbox.markProcessed(id), open);
          if (open) known.done = true;
        }
        const pending = [...model.values()].filter((item) => !item.done);
        strictEqual(inbox.count(), pending.length);
        deepStrictEqual(ids(inbox.pending()), ids(pending));
        deepStrictEqual(
          ids(inbox.pending({ recipient, shown: false })),
          ids(pending.filter((item) => item.recipient === recipient && !item.shown)),
        );
      }
    }),
    { seed: 8, numRuns: 15 },
  );
});

Deno.test("old processed items lose their content, then their id, unless a checkpoint needs them", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { durable: false, processedKept: 2, idsKept: 4 });
  for (const id of "abcdefg") inbox.add({ id, body: id, fingerprint: id });
  inbox.checkpoints.save(checkpoint("a"));
  for (const id of "abcdef") inbox.markProcessed(id, `did ${id}`);
  deepStrictEqual(ids(inbox.recent({ limit: 10 })), ["a", "e", "f", "g"]);
  strictEqual(inbox.get("f").note, "did f");
  deepStrictEqual([..."bc"].map((id) => inbox.recognise(id, id)), ["new", "same"]);
  strictEqual(inbox.recognise("c", "other"), "different");
});

Deno.test("a full inbox refuses more and drops nothing", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { mostPending: 1 });
  inbox.add({ id: "a", body: 1 });
  throws(() => inbox.add({ id: "b", body: 2 }), { code: "inbox_full" });
  deepStrictEqual(ids(inbox.pending()), ["a"]);
});

Deno.test("expire() forgets what is old, and keeps the count right", () => {
  using place = scratch();
  let now = 1;
  using inbox = new Inbox(place.folder, { clock: { now: () => now } });
  for (const id of ["old", "pinned"]) inbox.add({ id, body: 0 });
  inbox.checkpoints.save(checkpoint("stale"));
  now = 3;
  inbox.checkpoints.save(checkpoint("pinned"));
  strictEqual(inbox.expire(2), 2);
  deepStrictEqual([inbox.count(), ids(inbox.checkpoints.list())], [1, ["pinned"]]);
});

Deno.test("checkpoints are replaced by id, filtered, and bounded once completed", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { durable: false });
  const { checkpoints } = inbox;
  checkpoints.save(checkpoint("a", { scope: "x" }));
  checkpoints.save(checkpoint("b", { scope: "y" }));
  checkpoints.save(checkpoint("a", { scope: "x", summary: "later" }));
  for (let n = 0; n < 60; n++) checkpoints.save(checkpoint(`done ${n}`, { status: "completed" }));
  deepStrictEqual(ids(checkpoints.list()), ["a", "b"]);
  deepStrictEqual(checkpoints.list({ scope: "x" }).map((each) => each.summary), ["later"]);
  strictEqual(checkpoints.list({ includeCompleted: true }).length, 52);
});

Deno.test("a failed transaction leaves neither its item nor its record", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder);
  const records = inbox.records("state");
  records.set("ratchet", 1);
  throws(() =>
    inbox.transaction(() => {
      records.set("ratchet", 2);
      inbox.add({ id: "a", body: 1 });
      throw new Error("stop");
    }), /stop/);
  deepStrictEqual([records.entries(), inbox.count()], [[["ratchet", 1]], 0]);
});

Deno.test("its files are private, and hold no content or name in the clear", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { shared: true });
  const secret = "kumquat";
  inbox.add({ id: secret, recipient: secret, topic: secret, fingerprint: secret, body: secret });
  inbox.markProcessed(secret, secret);
  inbox.checkpoints.save(checkpoint(secret, { summary: secret }));
  inbox.records(secret).set(secret, secret);
  assertMode(place.folder, 0o700);
  const names = Array.from(Deno.readDirSync(place.folder), ({ name }) => name);
  ok(names.includes("inbox.sqlite-wal"));
  for (const path of names.map((name) => `${place.folder}/${name}`)) {
    assertMode(path, 0o600);
    ok(!Deno.readTextFileSync(path).includes(secret), path);
  }
});

const edit = (sql) => (folder) => {
  const database = new DatabaseSync(`${folder}/inbox.sqlite`);
  database.exec(sql);
  database.close();
};
const write = (name, text) => (folder) => Deno.writeTextFileSync(`${folder}/${name}`, text);

Deno.test("a row that cannot be decrypted is set aside, and the rest are read", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder);
  const records = inbox.records("state");
  for (const id of ["a", "b"]) {
    inbox.add({ id, body: id });
    inbox.checkpoints.save(checkpoint(id));
    records.set(id, id);
  }
  for (const table of ["items", "checkpoints", "records"]) {
    edit(`UPDATE ${table} SET sealed = randomblob(60) WHERE rowid = 1`)(place.folder);
  }
  deepStrictEqual([ids(inbox.pending({ limit: 1 })), inbox.count()], [["b"], 1]);
  deepStrictEqual([records.values(), records.countSetAside()], [["b"], 1]);
  inbox.verify();
  deepStrictEqual(inbox.setAside().map(({ table }) => table), ["items", "records", "checkpoints"]);
  deepStrictEqual(ids(inbox.checkpoints.list()), ["b"]);
});

needs("deletion of open files").test(
  "an inbox whose folder is deleted or replaced takes nothing more",
  () => {
    using place = scratch();
    using inbox = new Inbox(place.folder);
    Deno.removeSync(place.folder, { recursive: true });
    throws(() => inbox.add({ id: "a", body: 1 }), { code: "inbox_deleted" });
    using _next = new Inbox(place.folder);
    throws(() => inbox.add({ id: "a", body: 1 }), { code: "inbox_deleted" });
  },
);

Deno.test("a scope full of checkpoints stops no other, and is emptied once it is gone", () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { durable: false });
  const { checkpoints } = inbox;
  inbox.transaction(() => {
    for (let n = 0; n < 1000; n++) checkpoints.save(checkpoint(`${n}`, { scope: "full" }));
  });
  throws(() => checkpoints.save(checkpoint("more", { scope: "full" })), { code: "inbox_full" });
  checkpoints.save(checkpoint("a", { scope: "other" }));
  strictEqual(checkpoints.list().length, 1001);
  checkpoints.save(checkpoint("b", { scope: "other" }), (scope) => scope === "full");
  deepStrictEqual(ids(checkpoints.list()), ["b", "a"]);
});

const mishaps = [
  ["a missing key", (folder) => Deno.removeSync(`${folder}/inbox.key`), "inbox_key_lost"],
  ["a cut key", write("inbox.key", "abc"), "inbox_key_lost"],
  ["another inbox's key", write("inbox.key", "ab".repeat(32)), "inbox_key_lost"],
  ["a missing database", (folder) => Deno.removeSync(`${folder}/inbox.sqlite`), "inbox_damaged"],
  ["an emptied database", write("inbox.sqlite", ""), "inbox_damaged"],
  ["an overwritten database", write("inbox.sqlite", "x".repeat(9000)), "inbox_damaged"],
  [
    "a cut database",
    (folder) => Deno.truncateSync(`${folder}/inbox.sqlite`, 9000),
    "inbox_damaged",
  ],
  ["a later format", edit("PRAGMA user_version = 99"), "inbox_too_new"],
];

for (const [mishap, cause, code] of mishaps) {
  Deno.test(`${mishap} is reported each time, never replaced`, () => {
    using place = scratch();
    const open = () => {
      using inbox = new Inbox(place.folder);
      inbox.verify();
      inbox.add({ id: "a", body: 1 });
    };
    open();
    cause(place.folder);
    throws(open, { code });
    throws(open, { code });
  });
}

Deno.test("processes that create one inbox together each show different items", async () => {
  using place = scratch();
  const code = `for (let n = 0; n < 100; n++) {
    inbox.add({ id: "i" + n, body: n });
    if (inbox.markShown("i" + n)) console.log(n);
  }`;
  const outputs = await Promise.all([1, 2, 3].map(() => inAnotherProcess(place.folder, code)));
  const shown = outputs.join("").trim().split("\n").map(Number).sort((a, b) => a - b);
  deepStrictEqual(shown, Array.from({ length: 100 }, (_, n) => n));
  deepStrictEqual(Array.from(Deno.readDirSync(place.root), ({ name }) => name), ["store"]);
});

Deno.test("another process's item ends a wait with no timer firing", async () => {
  using place = scratch();
  const clock = { now: Date.now, after: () => () => {} };
  using inbox = new Inbox(place.folder, { shared: true, clock });
  const waiting = inbox.until(() => inbox.pending()[0], { timeoutMs: 1 });
  await inAnotherProcess(place.folder, `inbox.add({ id: "a", body: "hello" })`);
  strictEqual((await waiting).body, "hello");
});

Deno.test("a wait gives nothing on a timeout or an abort", async () => {
  using place = scratch();
  using inbox = new Inbox(place.folder, { shared: true });
  strictEqual(await inbox.until(() => undefined, { timeoutMs: 1 }), undefined);
  const stop = new AbortController();
  const waiting = inbox.until(() => inbox.pending()[0], { timeoutMs: 1e6, signal: stop.signal });
  stop.abort();
  inbox.add({ id: "a", body: 1 });
  strictEqual(await waiting, undefined);
});
