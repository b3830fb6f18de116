import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { createHash } from "node:crypto";
import { SharedKey } from "../tools/local-pacerelle/cipher.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { until } from "../tools/machine.ts";
import { pacerelle } from "./support/pacerelle.ts";

const allAcknowledged = (gateway) => until(() => gateway.unacknowledged.size === 0);
const refusalOf = (assistant, id) =>
  assistant.statusWhere((status) => status.refused_frames.some((frame) => frame.id === id))
    .then((status) => status.refused_frames.find((frame) => frame.id === id).reason);

Deno.test("the verification code is that of the published identity", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const { verification_code: code } = await assistant.call("get_status");
  const key = Uint8Array.fromBase64(world.gateway.bundles[0].identity_key);
  match(code, /^([0-9A-F]{4} ){15}[0-9A-F]{4}$/);
  strictEqual(
    code.replaceAll(" ", "").toLowerCase(),
    createHash("sha256").update(key).digest("hex"),
  );
  await until(() => assistant.stderr.includes(code));
});

Deno.test("a replayed message is acknowledged again and delivered once, however old", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const first = await world.connected();
  const person = world.person();
  const frame = await person.say("once");
  await first.take();
  for (let n = 0; n < 55; n++) await person.say("later").then(() => first.take());
  await first.kill();

  gateway.deliver(frame);
  const second = await world.connected();
  await allAcknowledged(gateway);
  const { pending_count, refused_count } = await second.call("get_status");
  deepStrictEqual([pending_count, refused_count], [0, 0]);
});

Deno.test("a bad frame is reported, is not acknowledged, and blocks nothing", async (t) => {
  await using world = pacerelle();
  const { gateway } = world;
  const assistant = await world.connected();
  const person = world.person({ archiveKey: new SharedKey() });
  // With no one-time key to use up, only the agent's own memory stops a replay under another name.
  gateway.oneTimeKeys.length = 0;
  const good = await person.say("good");
  await assistant.take();
  const wrapper = { type: "pacerelle.delivery", v: 1, body: "x" };
  const history_key = { key_id: "k", epoch: 1, raw_key_b64: new SharedKey().base64 };
  const sayRaw = async (content) => gateway.deliver(person.frame(await person.encrypt(content)));
  const group = new Group(gateway, person);
  const cases = [
    ["plaintext", () => person.sayInPlaintext("forged"), /not encrypted/],
    ["noise", () => gateway.deliver(person.frame("AkRub2lzZQ==")), /cannot be decrypted/],
    ["not base64", () => gateway.deliver(person.frame("%%%")), /base64/],
    ["an empty payload", () => gateway.deliver(person.frame("")), /not a Signal message/],
    ["a huge payload", () => gateway.deliver(person.frame("A".repeat(2 ** 24 + 4))), /16 MiB/],
    ["no sender", () => gateway.deliver(person.frame("", { from: "" })), /malformed \(from/],
    ["a used id", () => person.say("other", { id: good.id }), /already has its id/],
    [
      "a first message under another name",
      () => gateway.deliver({ ...good, id: "copy", from: "user_b" }),
      /already started a session/,
    ],
    ["a wrapper with no key", () => sayRaw(wrapper), /wrapper is malformed/],
    ["another archive key", () => sayRaw({ ...wrapper, history_key }), /different archive key/],
    [
      "another group's message",
      async () => {
        await group.rotate();
        const frame = await group.say("ours");
        await assistant.take();
        return gateway.deliver({ ...frame, id: "moved", conversation_id: "b", to: "group:b" });
      },
      /not a group message of this conversation/,
    ],
  ];
  for (const [fault, cause, reason] of cases) {
    await t.step(fault, async () => {
      const { id } = await cause();
      match(await refusalOf(assistant, id), reason);
      for (const junk of ["{", "null", `{"type":"NOVEL"}`]) gateway.push(junk);
      const next = await person.say(`after ${fault}`);
      strictEqual((await assistant.take()).id, next.id);
      await until(() => !gateway.unacknowledged.has(next.id));
      ok(gateway.unacknowledged.has(id));
    });
  }
  strictEqual(
    (await assistant.call("wait_for_messages", { timeoutMs: 0 })).refused_count,
    cases.length,
  );
});

Deno.test("messages that arrive out of order are all read", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  const frames = [await person.write("1"), await person.write(""), await person.write("3")];
  for (const frame of frames.toReversed()) world.gateway.deliver(frame);
  for (const text of ["3", "", "1"]) strictEqual((await assistant.take()).text, text);
});

Deno.test("a changed identity is refused and reported until its code is trusted", async () => {
  await using world = pacerelle();
  const first = await world.connected();
  await world.person().say("the old key");
  await first.take();
  const reinstalled = world.person();
  const { id } = await reinstalled.say("the new key");
  match(await refusalOf(first, id), /identity key has changed/);
  world.gateway.push(JSON.stringify({ type: "IDENTITY_CHANGED", user_id: "user_c" }));
  const status = await first.statusWhere((status) => status.identity_changes.length === 2);
  deepStrictEqual(status.identity_changes.map(({ peer }) => peer), ["user_a", "user_c"]);
  strictEqual(status.pending_count, 0);
  await first.kill();

  const second = await world.connected("--trust", status.identity_changes[0].verification_code);
  strictEqual((await second.take()).text, "the new key");
  await second.call("send_message", { sourceMessageId: id, text: "welcome back" });
  strictEqual((await reinstalled.hear()).text, "welcome back");
});

Deno.test("a session begun with no device goes on once frames name one", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person({ device: null });
  for (const device of [undefined, "laptop"]) {
    person.device = device;
    await person.say("hello");
    const sourceMessageId = (await assistant.take()).id;
    await assistant.call("send_message", { sourceMessageId, text: `to ${device}` });
    strictEqual((await person.hear()).text, `to ${device}`);
  }
});

Deno.test("replies carry an archive record once its key has come", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person({ archiveKey: new SharedKey() });
  await person.say("wrapped");
  strictEqual((await assistant.take()).text, "wrapped");
  await assistant.call("send_message", { text: "for every device" });
  strictEqual(await person.readArchive(await person.hear()), "for every device");
});

Deno.test("an attachment's real metadata is shown, and its key is not", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const file = {
    id: "f",
    blob_id: "b",
    name: "attachment",
    mime: "application/octet-stream",
    size: 3,
  };
  const real = { name: "plan.png", mime: "image/png", width: 4 };
  const inner = { ...file, ...real, key_b64: "a2V5", iv_b64: "aXY=" };
  const content = { kind: "chat.message", text: "see this", attachments: [inner] };
  await world.person().say(content, { attachments: [file] });
  const { text, attachments } = await assistant.take();
  deepStrictEqual([text, attachments], ["see this", [{ ...file, ...real }]]);
});

Deno.test("a group reply uses the newest key, and never an older one", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const assistant = await world.connected();
  const group = new Group(gateway, world.person());
  await group.rotate();
  await group.say("hello all");
  const { id: sourceMessageId, text, reply_target } = await assistant.take();
  deepStrictEqual([text, reply_target], ["hello all", "group:conversation_a"]);
  await group.rotate();
  const send = () => assistant.call("send_message", { sourceMessageId, text: "hello" });
  await send();
  const reply = await group.hear();
  deepStrictEqual([reply.text, reply.epoch, reply.to_device_id], ["hello", 2, undefined]);

  await group.rotate();
  gateway.groupKeys.at(-1).envelope_b64 = "AkQ=";
  await rejects(send(), /not been given the key/);
  gateway.outages.set("GET /agent/group-keys", 503);
  await rejects(send(), /answered 503/);
  strictEqual(gateway.sent.length, 1);
});

Deno.test("a group message whose key is late is read when it comes", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const assistant = await world.connected();
  const group = new Group(gateway, world.person());
  await group.rotate();
  gateway.outages.set("GET /agent/group-keys", 503);
  const { id } = await group.say("early");
  await world.person({ conversation: "b" }).say("direct");
  strictEqual((await assistant.take()).text, "direct");
  match(await refusalOf(assistant, id), /503/);
  gateway.outages.clear();
  strictEqual((await assistant.take()).text, "early");
  await assistant.statusWhere((status) => status.refused_count === 0);
});

Deno.test("it reconnects, catches up, and publishes keys only when they run low", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const assistant = await world.connected();
  gateway.outages.set("GET /ws/agent", 502);
  gateway.hangUp();
  const status = await assistant.statusWhere((status) => /502/.test(status.last_error));
  strictEqual(status.connection, "reconnecting");
  const person = world.person();
  await person.say("while away");
  gateway.outages.clear();
  strictEqual((await assistant.take()).text, "while away");
  deepStrictEqual([gateway.bundles.length, gateway.oneTimeKeys.length], [1, 49]);

  for (let n = 0; n < 39; n++) await world.person({ device: `device ${n}` }).say("hi");
  await until(() => gateway.oneTimeKeys.length === 60);
});

Deno.test("a rejected token is reported without being shown, and the inbox stays readable", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const { token } = gateway;
  const assistant = await world.connected();
  await world.person().say("kept");
  await allAcknowledged(gateway);
  gateway.token = "rotated";
  gateway.hangUp();
  const status = await assistant.statusWhere((status) => status.connection === "disconnected");
  match(status.last_error, /rejected the agent's token/);
  await rejects(assistant.call("send_message", { text: "x" }), /Nothing was sent/);
  strictEqual((await assistant.take()).text, "kept");
  ok(!(assistant.stderr + JSON.stringify(status)).includes(token));
});

Deno.test("--no-e2ee speaks plaintext, but never into an encrypted conversation", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const encrypted = await world.connected();
  const person = world.person();
  const secret = await person.say("private");
  await encrypted.take();
  await encrypted.kill();

  const assistant = await world.connected("--no-e2ee");
  strictEqual(gateway.bundles.length, 1);
  match(await refusalOf(assistant, (await person.say("private")).id), /--no-e2ee is on/);
  await rejects(
    assistant.call("send_message", { sourceMessageId: secret.id, text: "leak" }),
    /is an encrypted conversation/,
  );
  const { id } = world.person({ conversation: "debug" }).sayInPlaintext("ping");
  strictEqual((await assistant.take()).encrypted, false);
  await assistant.call("send_message", { sourceMessageId: id, text: "pong" });
  const frame = await until(() => gateway.sent[0]);
  deepStrictEqual([frame.encrypted, atob(frame.payload_b64)], [false, "pong"]);
});
