import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { createHash } from "node:crypto";
import { SharedKey } from "../tools/local-pacerelle/cipher.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { until } from "../tools/machine.ts";
import { pacerelle, refusalOf, texts } from "./support/pacerelle.ts";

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
  await world.allAcknowledged();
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
    ["a group as the sender", () => world.impostor({ user: "group:g" }).say("hi"), /like a group/],
    [
      "attachments nested 6,000 deep",
      () => {
        const frame = person.frame("", { attachments: ["deep"] });
        gateway.unacknowledged.set(frame.id, frame);
        gateway.push(JSON.stringify(frame).replace('"deep"', "[".repeat(6000) + "]".repeat(6000)));
        return frame;
      },
      /nested too deep/,
    ],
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
  gateway.outages.set("GET /agent/group-keys", 403);
  await rejects(send(), /answered 403 to GET \/agent\/group-keys.*has access/);
  strictEqual((await assistant.call("get_status")).connection, "connected");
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
  await world.allAcknowledged();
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

Deno.test("a replay whose attachments' members are in another order is the same message", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const frame = await world.person().share("", {
    name: "a",
    mime: "a/b",
    bytes: new Uint8Array(1),
  });
  await world.allAcknowledged();
  const reversed = Object.fromEntries(Object.entries(frame.attachments[0]).reverse());
  world.gateway.deliver({ ...frame, attachments: [reversed] });
  await world.allAcknowledged();
  const { pending_count, refused_count } = await assistant.call("get_status");
  deepStrictEqual([pending_count, refused_count], [1, 0]);
});

Deno.test("100 group messages with no key share each fetch, and keep their order", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  const assistant = await world.connected();
  const group = new Group(gateway, world.person());
  await group.rotate();
  const withheld = gateway.groupKeys.pop();
  const said = Array.from({ length: 101 }, (_, n) => `${n}`);
  for (const text of said.slice(0, 100)) await group.say(text);
  await assistant.statusWhere((status) => status.refused_count === 100);
  const fetches = gateway.requests.filter((route) => route.endsWith("/group-keys")).length;
  ok(fetches < 10, `${fetches} fetches`);

  gateway.groupKeys.push(withheld);
  // A send fetches the key before the waiting messages' next turn does.
  await assistant.call("send_message", {
    conversationId: "conversation_a",
    to: "group:conversation_a",
    text: "x",
  });
  await group.say(said[100]);
  await world.allAcknowledged();
  deepStrictEqual(
    texts(await assistant.call("get_history", { limit: 200 })).filter((text) => text !== "x"),
    said,
  );
});

for (
  const [answer, outage, complaint] of [
    [
      "a 429",
      () => new Response(null, { status: 429, headers: { "retry-after": "1" } }),
      /429.*in 1 s/,
    ],
    [
      "a proxy's page",
      () => new Response("<p>", { headers: { "content-type": "text/html" } }),
      /did not come from/,
    ],
  ]
) {
  Deno.test(`${answer} in answer to prekeys keeps no socket closed, and they are sent again`, async () => {
    await using world = pacerelle();
    const { gateway } = world;
    gateway.outages.set("POST /agent/one-time-prekeys", outage);
    const assistant = await world.connected();
    match((await assistant.call("get_status")).last_error, complaint);
    await world.person().say("heard all the same");
    strictEqual((await assistant.take()).text, "heard all the same");
    gateway.outages.clear();
    await assistant.statusWhere((status) => !status.last_error);
    strictEqual(gateway.oneTimeKeys.length, 50);
  });
}

Deno.test("a reply on a link that drops its packets is uncertain until it is dismissed", async () => {
  await using world = pacerelle();
  const link = await world.link();
  const assistant = await world.connected(...link.flags);
  const person = world.person();
  await person.say("hello");
  await assistant.take();
  link.blackHole();
  await person.say("sent meanwhile");
  await rejects(assistant.call("send_message", { text: "lost" }), /delivery of .* is unknown/);
  strictEqual((await assistant.take()).text, "sent meanwhile");

  // More replies than the history keeps do not push it off the list.
  for (let n = 0; n < 51; n++) await assistant.call("send_message", { text: "later" });
  strictEqual((await person.hear()).text, "later");
  const { uncertain_sends: listed } = await assistant.call("get_status");
  deepStrictEqual(listed.map((send) => [send.text, send.delivery_status]), [["lost", "unknown"]]);
  for (const _twice of [1, 2]) {
    await assistant.call("dismiss_send", { localId: listed[0].local_id });
  }
  deepStrictEqual((await assistant.call("get_status")).uncertain_sends, []);
  strictEqual(world.gateway.sent.length, 51);
});
