import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { SharedKey } from "../../tools/local-pacerelle/cipher.ts";
import { Group } from "../../tools/local-pacerelle/people.ts";
import { until } from "../../tools/machine.ts";
import { condaPackage, pypiPackage } from "../../tools/peers/mod.ts";
import { pacerelle } from "../support/pacerelle.ts";
import { survivesKills } from "../support/pacerelle_kills.ts";

const interpreter = `${await condaPackage("python", "3.12")}/python`;
const program = `${await pypiPackage("pacerelle", "0.1.0a8", { python: interpreter })}/python`;
const python = (machine, script) =>
  machine.start([`${import.meta.dirname}/pacerelle_sdk/${script}`], { program });

function makersCipher(machine) {
  const process = python(machine, "person.py");
  const call = (name) => async (argument) => {
    process.stdout = "";
    await process.write(`${JSON.stringify([name, argument])}\n`);
    await until(() => process.stdout.endsWith("\n"), () => `${name}: ${process.stderr}`);
    return JSON.parse(process.stdout);
  };
  return { start: call("start"), encrypt: call("encrypt"), decrypt: call("decrypt") };
}

/** Talks to an agent that echoes, and returns its frames less what is random in them. */
async function converse(world, cipher = () => undefined) {
  const { gateway } = world;
  await until(() => gateway.sockets.size);
  const person = world.person({ cipher: cipher(), archiveKey: new SharedKey() });
  const group = new Group(gateway, world.person({ conversation: "team", cipher: cipher() }));
  const texts = ["hello", "ünïcode 🥭", "x".repeat(500_000)];
  for (const [n, text] of texts.entries()) {
    await person.say(text, { id: `direct ${n}` });
    const reply = await person.hear();
    deepStrictEqual([reply.text, await person.readArchive(reply)], [
      `echo ${text}`,
      `echo ${text}`,
    ]);
  }
  await person.say("widget", { id: "asks" });
  const widget = JSON.parse((await person.hear()).text);
  await person.say({ type: "widget.response", id: "r", ref: "w1", value: true }, { id: "answers" });
  strictEqual((await person.hear()).text, "echo Widget response");
  for (const epoch of [1, 2]) {
    await group.rotate();
    await group.say("all", { id: `group ${epoch}` });
    const reply = await group.hear();
    deepStrictEqual([reply.text, reply.epoch], ["echo all", epoch]);
  }
  await until(() => gateway.unacknowledged.size === 0);
  return {
    widget,
    acknowledgements: gateway.acknowledgements,
    published: [Object.keys(gateway.bundles[0]).sort(), gateway.oneTimeKeys.length],
    frames: gateway.sent.map(({ id: _, payload_b64: __, history_record, ...frame }) => ({
      ...frame,
      // Only ours ties a widget to the request that it answers.
      reply_to_message_id: frame.reply_to_message_id ?? "asks",
      archive: Object.keys(history_record ?? {}).sort(),
    })),
  };
}

async function echoThroughMcp(assistant, count) {
  for (let n = 0; n < count; n++) {
    const { id: sourceMessageId, text } = await assistant.take();
    const widgetJson = { id: "w1", kind: "confirm", spec: { title: "Ship?" } };
    await (text === "widget"
      ? assistant.call("send_widget", { sourceMessageId, widgetJson })
      : assistant.call("send_message", { sourceMessageId, text: `echo ${text}` }));
  }
}

Deno.test("the makers' SDK and pacerelle-mcp put the same frames on the wire", async () => {
  await using theirs = pacerelle();
  python(theirs.machine, "agent.py");
  const expected = await converse(theirs);

  await using ours = pacerelle();
  const [actual] = await Promise.all([
    converse(ours, () => makersCipher(ours.machine)),
    echoThroughMcp(await ours.connected(), 7),
  ]);
  deepStrictEqual(actual, expected);
});

Deno.test("the makers' SDK uploads a file to the stand-in gateway", async () => {
  await using world = pacerelle();
  python(world.machine, "agent.py");
  await until(() => world.gateway.sockets.size);
  const person = world.person();
  await person.say("file");
  const { text, attachments } = await person.hear();
  strictEqual(JSON.parse(text).attachments[0].name, "notes.txt");
  ok(world.gateway.blobs.has(attachments[0].blob_id));
});

Deno.test("a session with the makers' cryptography goes on across restarts", async () => {
  await using world = pacerelle();
  const person = world.person({ cipher: makersCipher(world.machine) });
  for (let life = 0; life < 3; life++) {
    const assistant = await world.connected();
    for (let turn = 0; turn < 40; turn++) {
      await person.say(`${life}.${turn}`);
      await echoThroughMcp(assistant, 1);
      strictEqual((await person.hear()).text, `echo ${life}.${turn}`);
    }
    await assistant.kill();
  }
});

Deno.test("200 kills during traffic lose no message and deliver none twice", async () => {
  const outcome = await survivesKills({ kills: 200, seed: 8 });
  console.log(outcome);
  ok(outcome.killedBeforeAcknowledging > 0 && outcome.uncertainSends > 0, "no kill hit traffic");
});
