import { deepStrictEqual, strictEqual } from "node:assert";
import { utf8 } from "../tools/local-pacerelle/cipher.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { FaultyProxy } from "./support/faulty_proxy.ts";
import { pacerelle } from "./support/pacerelle.ts";

const FAULTS = {
  "is cut off": { kind: "cut" },
  "loses its answer": { kind: "cut", after: true },
  "is carried out and answered 502": { kind: "page", status: 502, after: true },
  "gets a proxy's page": { kind: "page", status: 200 },
  "gets a 401": { kind: "page", status: 401, json: { error: "invalid token" } },
};

/** A tool's error says that nothing was done, so a model may call it again. */
const twice = (call) => call().catch(call);

async function converse(world, proxy) {
  const { gateway, machine } = world;
  const assistant = await world.connected("--base-url", proxy.url);
  await assistant.statusWhere(({ last_error }) => !last_error && gateway.oneTimeKeys.length);
  const published = gateway.oneTimeKeys.map(({ prekey_id }) => prekey_id);
  strictEqual(new Set(published).size, published.length, "two people could get one key");

  const group = new Group(gateway, world.person({ conversation: "team" }));
  await group.rotate();
  await group.say("To the group");
  const sourceMessageId = (await assistant.take()).id;
  await twice(() => assistant.call("send_message", { sourceMessageId, text: "To you all" }));
  strictEqual((await group.hear()).text, "To you all");

  const person = world.person();
  const file = { name: "a.txt", mime: "text/plain", bytes: utf8("quince") };
  const { id: messageId } = await person.share("Look", file);
  strictEqual((await assistant.take()).id, messageId);
  const [, { text }] = await twice(() => assistant.content("get_attachment", { messageId }));
  const path = machine.write(`${machine.work}/a.txt`, text);
  await twice(() => assistant.call("send_file", { sourceMessageId: messageId, path }));
  deepStrictEqual(await person.filesIn(await person.hear()), [file]);

  await world.allAcknowledged();
  const status = await assistant.call("get_status");
  deepStrictEqual(
    [gateway.sent.length, status.pending_count, status.refused_frames, status.uncertain_sends],
    [2, 0, [], []],
  );
}

for (const [what, fault] of Object.entries(FAULTS)) {
  Deno.test(`nothing is lost or sent twice when every other try of each request ${what}`, async () => {
    await using world = pacerelle();
    await using proxy = new FaultyProxy(world.gateway.url);
    proxy.faultFor = (name) => proxy.seen.filter((each) => each === name).length % 2 && fault;
    await converse(world, proxy);
    // The five routes, and the socket.
    strictEqual(new Set(proxy.seen).size, 6, proxy.seen.join());
  });
}
