import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { SharedKey } from "../../tools/local-pacerelle/cipher.ts";
import { Group } from "../../tools/local-pacerelle/people.ts";
import { until } from "../../tools/machine.ts";
import { condaPackage, pypiPackage } from "../../tools/peers/mod.ts";
import { certificates } from "../support/certificates.ts";
import { pacerelle } from "../support/pacerelle.ts";
import { survivesKills } from "../support/pacerelle_kills.ts";
import { proxyTo } from "../support/tunnel.ts";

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
  const member = world.person({ user: "user_b", conversation: "team", cipher: cipher() });
  const group = new Group(gateway, member);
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
    const { id: sourceMessageId } = await assistant.take();
    const text = await assistant.wholeText(sourceMessageId);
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

/** Moves an attached file to another gateway, and sends its message there unchanged. */
function forward(reply, from, to, person) {
  for (const { blob_id } of reply.attachments) to.blobs.set(blob_id, from.blobs.get(blob_id));
  return person.say(reply.text, { attachments: reply.attachments });
}

Deno.test("a file goes each way between the makers' SDK and pacerelle-mcp", async () => {
  await using theirs = pacerelle();
  await using ours = pacerelle();
  const sdk = python(theirs.machine, "agent.py");
  const assistant = await ours.connected();
  await until(() => theirs.gateway.sockets.size);
  const [withSdk, withUs] = [theirs.person(), ours.person()];

  await withSdk.say("file");
  const fromSdk = await withSdk.hear();
  await forward(fromSdk, theirs.gateway, ours.gateway, withUs);
  const { id: messageId } = await assistant.take();
  const [about, content] = await assistant.content("get_attachment", { messageId });
  deepStrictEqual([JSON.parse(about.text).name, content.text], ["notes.txt", "notes"]);

  const path = `${ours.machine.work}/plan é.pdf`;
  const bytes = crypto.getRandomValues(new Uint8Array(60_000));
  Deno.writeFileSync(path, bytes);
  await assistant.call("send_file", { path, text: "the plan" });
  const fromUs = await withUs.hear();
  const shape = ({ attachments, text }) =>
    [attachments[0], JSON.parse(text), JSON.parse(text).attachments[0]].map((each) =>
      Object.keys(each).sort()
    );
  deepStrictEqual(shape(fromUs), shape(fromSdk));
  await forward(fromUs, ours.gateway, theirs.gateway, withSdk);
  await until(() => withSdk.unheard.length, () => sdk.stderr);
  deepStrictEqual(JSON.parse((await withSdk.hear()).text), [
    "the plan",
    "plan é.pdf",
    "application/pdf",
    bytes.toBase64(),
  ]);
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

Deno.test("requests and the socket trust the same authorities, and take the same proxy", async (t) => {
  const { authority, ...tls } = await certificates();
  const routes = [
    ["NODE_EXTRA_CA_CERTS"],
    ["SSL_CERT_FILE"],
    ["SSL_CERT_FILE", "HTTPS_PROXY", (url) => url],
    ["NODE_EXTRA_CA_CERTS", "all_proxy", (url) => url.replace("http://", "")],
  ];
  for (const [trustedBy, proxiedBy, spell] of routes) {
    await t.step(`${trustedBy} ${proxiedBy ?? "with no proxy"}`, async () => {
      await using world = pacerelle({ tls });
      const { gateway, machine } = world;
      using proxy = await proxyTo(Number(new URL(gateway.url).port));
      machine.env[trustedBy] = machine.write(`${machine.work}/authority.pem`, authority);
      if (proxiedBy) {
        Object.assign(machine.env, {
          [proxiedBy]: spell(proxy.url),
          PACERELLE_BASE_URL: "https://papaya.test",
        });
      }
      const assistant = await world.connected();
      const person = world.person();
      await person.say("file");
      await assistant.take();
      await assistant.call("send_file", { path: machine.env[trustedBy] });
      strictEqual((await person.filesIn(await person.hear()))[0].bytes.length, authority.length);
      deepStrictEqual(proxy.seen, proxiedBy ? ["papaya.test:443", "papaya.test:443"] : []);
    });
  }
  await t.step("an unknown authority", async () => {
    await using world = pacerelle({ tls });
    const assistant = await world.start();
    const status = await assistant.statusWhere((status) => status.connection === "reconnecting");
    match(status.last_error, /certificate of wss:.* is not trusted/);
    deepStrictEqual(world.gateway.requests, []);
  });
});

Deno.test("a backlog too large to hold in memory is asked for again, and keeps its order", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  await using world = pacerelle();
  const { assistant, limitFiles } = await world.withLimitedFiles();
  const person = world.person();
  await limitFiles(0);
  const ids = [];
  for (const size of [1, 12e6, 12e6, 12e6, 12e6, 12e6, 1]) {
    ids.push((await person.say("x".repeat(size))).id);
  }
  world.gateway.push(JSON.stringify({ type: "MSG", id: "marks the end" }));
  await assistant.statusWhere((status) => status.refused_count);
  await limitFiles("unlimited");
  await world.allAcknowledged();
  deepStrictEqual(world.gateway.acknowledgements.map(({ message_id }) => message_id), ids);
  strictEqual(world.gateway.requests.filter((route) => route === "GET /ws/agent").length, 2);
});

Deno.test("200 kills and dead links lose and double no request, and hide no lost reply", async () => {
  const outcome = await survivesKills({ kills: 200, seed: 8 });
  console.log(outcome);
  ok(outcome.killedBeforeAcknowledging > 0 && outcome.lostAndListed > 0, "no fault hit traffic");
});
