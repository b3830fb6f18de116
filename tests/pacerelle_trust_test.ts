import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { LibsignalCipher, SharedKey } from "../tools/local-pacerelle/cipher.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { pacerelle, refusalOf } from "./support/pacerelle.ts";

/** A server that knows `user_a` from one message. */
async function acquainted(world, options = {}) {
  const assistant = await world.connected();
  const person = world.person(options);
  const { id } = await person.say("the real one");
  strictEqual((await assistant.take()).unverified_key, undefined);
  return { assistant, person, id };
}

const changesOf = async (assistant) => (await assistant.call("get_status")).identity_changes;

Deno.test("another key in a known person's name is flagged, and is never a default target", async (t) => {
  await using world = pacerelle();
  const { assistant, person } = await acquainted(world);
  const places = [{ device: "phone" }, { device: null }, { conversation: "elsewhere" }];
  for (const place of places) {
    await t.step(JSON.stringify(place), async () => {
      const impostor = world.impostor(place);
      await impostor.say("it is me");
      const { id, unverified_key: key } = await assistant.take();
      const { peer, verification_code } = (await changesOf(assistant)).at(-1);
      deepStrictEqual(key, { peer, verification_code });
      const byDefault = assistant.call("send_message", {
        conversationId: impostor.conversation,
        text: "secret",
      });
      if (place.conversation) await rejects(byDefault, /not verified as that of user_a/);
      else strictEqual((await byDefault.then(() => person.hear())).text, "secret");
      deepStrictEqual(impostor.unheard, []);
      await assistant.call("send_message", { sourceMessageId: id, text: "who are you?" });
      strictEqual((await impostor.hear()).text, "who are you?");
    });
  }
});

Deno.test("a key that takes over a device's name gets no reply to that device's requests", async () => {
  await using world = pacerelle();
  const { assistant, person } = await acquainted(world, { device: null });
  await assistant.call("send_message", { text: "hello" });
  await person.hear();
  person.device = "laptop";
  const { id: sourceMessageId } = await person.say("on the old session");
  await assistant.take();
  await world.impostor().say("it is me");
  await assistant.take();
  await rejects(assistant.call("send_message", { sourceMessageId, text: "x" }), /not verified/);
});

Deno.test("a changed key stops replies until it is trusted, and the old key then ends", async () => {
  await using world = pacerelle();
  const { assistant: first, person, id: old } = await acquainted(world, {
    archiveKey: new SharedKey(),
  });
  const late = await person.write("from the old install");
  const reinstalled = world.impostor({ archiveKey: new SharedKey() });
  const { id } = await reinstalled.say("the new key");
  match(await refusalOf(first, id), /identity key has changed/);
  await rejects(
    first.call("send_message", { sourceMessageId: old, text: "x" }),
    /key of user_a has changed.*--trust/,
  );
  for (const user_id of ["user_a", "user_c"]) {
    world.gateway.push(JSON.stringify({ type: "IDENTITY_CHANGED", user_id }));
  }
  const status = await first.statusWhere((status) => status.identity_changes.length === 3);
  deepStrictEqual([status.pending_count, world.gateway.sent], [0, []]);
  await first.kill();

  const second = await world.connected("--trust", status.identity_changes[0].verification_code);
  const message = await second.take();
  deepStrictEqual([message.text, message.unverified_key], ["the new key", undefined]);
  await refusalOf(second, world.gateway.deliver(late).id);
  deepStrictEqual((await changesOf(second)).map(({ peer }) => peer), ["user_c"]);
  await second.call("send_message", { sourceMessageId: id, text: "welcome back" });
  const reply = await reinstalled.hear();
  deepStrictEqual([reply.text, await reinstalled.readArchive(reply)], [
    "welcome back",
    "welcome back",
  ]);
});

Deno.test("--distrust keeps the known key, and lets replies go on", async () => {
  await using world = pacerelle();
  const { assistant: first, person } = await acquainted(world);
  const { id } = await world.impostor().say("the new key");
  await refusalOf(first, id);
  const [{ verification_code: code }] = await changesOf(first);
  await first.kill();

  const second = await world.connected("--distrust", code);
  await refusalOf(second, id);
  await second.call("send_message", { text: "still you" });
  deepStrictEqual([(await person.hear()).text, await changesOf(second)], ["still you", []]);
});

Deno.test("--trust accepts a key for one person, even when the flag is left in place", async () => {
  await using world = pacerelle();
  const { assistant: first } = await acquainted(world);
  await world.person({ user: "user_b" }).say("also known");
  const { identity } = new LibsignalCipher().save();
  for (const user of ["user_a", "user_b"]) {
    await world.impostor({ user, cipher: new LibsignalCipher({ identity }) }).say(`as ${user}`);
  }
  const status = await first.statusWhere((status) => status.identity_changes.length === 2);
  const code = status.identity_changes[0].verification_code;
  await first.kill();
  const ambiguous = await world.run(["--trust", code]);
  match(ambiguous.stderr, /used as 2 different people[^]*USER=/);

  for (const flag of [`user_a=${code}`, code]) {
    const assistant = await world.connected("--trust", flag);
    await assistant.statusWhere((status) => status.pending_count === 2 && status.refused_count);
    deepStrictEqual((await changesOf(assistant)).map(({ peer }) => peer), ["user_b"]);
    await assistant.kill();
  }
});

Deno.test("an archive key seals replies only to whoever supplied it", async (t) => {
  await using world = pacerelle();
  const { assistant, person, id: sourceMessageId } = await acquainted(world);
  const reply = (to) =>
    assistant.call("send_message", { sourceMessageId, text: "secret" }).then(() => to.hear());
  const group = new Group(world.gateway, world.person({ device: "tablet" }));
  await group.rotate();
  const history_key = { key_id: "k", epoch: 1, raw_key_b64: new SharedKey().base64 };
  const suppliers = {
    "another user": () => world.impostor({ user: "user_b", archiveKey: new SharedKey() }).say("x"),
    "another key": () => world.impostor({ device: "phone", archiveKey: new SharedKey() }).say("x"),
    "the group": () => group.say({ type: "pacerelle.delivery", v: 1, body: "x", history_key }),
  };
  for (const [name, supply] of Object.entries(suppliers)) {
    await t.step(name, async () => {
      await supply();
      await assistant.take();
      strictEqual((await reply(person)).history_record, undefined);
    });
  }
  const desktop = world.person({ device: "desktop", archiveKey: new SharedKey() });
  await desktop.say("with the real archive key");
  await assistant.take();
  strictEqual(await desktop.readArchive(await reply(person)), "secret");
});

Deno.test("a group ciphertext is a request only once, and ours is never one", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const first = await world.connected();
  const group = new Group(gateway, world.person());
  await group.rotate();
  const confirm = await group.say({ type: "widget.response", id: "r", ref: "w", value: true });
  await first.take();
  await first.call("send_message", { text: "delete everything" });
  const ours = await group.hear();
  await first.kill();

  const second = await world.connected();
  const message = JSON.parse(atob(confirm.payload_b64));
  const respelt = btoa(
    JSON.stringify({ ...message, ciphertext_b64: ` ${message.ciphertext_b64}` }),
  );
  for (const payload_b64 of [confirm.payload_b64, respelt, ours.payload_b64]) {
    const { id } = gateway.deliver({ ...confirm, id: crypto.randomUUID(), payload_b64 });
    match(await refusalOf(second, id), /repeats an earlier message/);
  }
  strictEqual((await second.call("get_status")).pending_count, 0);
});

Deno.test("a group key from an unverified key flags its messages, and gets no other reply", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const group = new Group(world.gateway, world.person());
  await group.rotate();
  const { id: sourceMessageId } = await group.say("the real group");
  await assistant.take();
  const forged = new Group(world.gateway, world.impostor({ device: "phone" }));
  for (const _epoch of [1, 2]) await forged.rotate();
  await forged.say("trust me");
  ok((await assistant.take()).unverified_key);
  await rejects(assistant.call("send_message", { sourceMessageId, text: "x" }), /not verified/);
});

Deno.test("a group goes on after the member who supplied its key has reinstalled", async () => {
  await using world = pacerelle();
  const first = await world.connected();
  const group = new Group(world.gateway, world.person());
  const sayWithArchiveKey = (key_id) =>
    group.say({
      type: "pacerelle.delivery",
      v: 1,
      body: key_id,
      history_key: { key_id, epoch: 1, raw_key_b64: new SharedKey().base64 },
    });
  await group.rotate();
  await sayWithArchiveKey("old");
  await first.take();
  await refusalOf(first, (await world.impostor().say("reinstalled")).id);
  const [{ verification_code }] = await changesOf(first);
  await first.kill();

  const second = await world.connected("--trust", verification_code);
  await second.take();
  await sayWithArchiveKey("new");
  const { id: sourceMessageId, unverified_key } = await second.take();
  await second.call("send_message", { sourceMessageId, text: "hello" });
  deepStrictEqual([unverified_key, (await group.hear()).history_record.key_id], [undefined, "new"]);
});
