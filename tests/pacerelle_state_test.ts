import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { cpSync, globSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { dirname, normalize } from "pathe";
import { DIST, ROOT } from "../tools/build.ts";
import { Assistant, PACERELLE_MCP } from "../tools/local-pacerelle/assistant.ts";
import { SharedKey } from "../tools/local-pacerelle/cipher.ts";
import { LocalPacerelle } from "../tools/local-pacerelle/gateway.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { until } from "../tools/machine.ts";
import { assertMode } from "./support/modes.ts";
import { needs } from "./support/needs.ts";
import { survivesKills } from "./support/pacerelle_kills.ts";
import { filesHolding, pacerelle, refusalOf, texts } from "./support/pacerelle.ts";

Deno.test("no message, note, checkpoint, name or token is readable on disk", async () => {
  await using world = pacerelle();
  const { machine, gateway } = world;
  const secret = "quince-and-medlar";
  const assistant = await world.connected();
  const person = world.person({ user: secret, conversation: secret, archiveKey: new SharedKey() });
  const group = new Group(gateway, person);
  await group.rotate();
  for (const speaker of [person, group]) {
    const { id } = await speaker.say(`ask ${secret}`);
    await assistant.call("wait_for_messages");
    await assistant.call("send_message", { sourceMessageId: id, text: secret });
    await assistant.call("save_checkpoint", {
      sourceMessageId: id,
      summary: secret,
      nextAction: secret,
    });
    await assistant.call("mark_processed", { messageId: id, note: secret });
  }
  await assistant.kill();

  const decoy = machine.write(`${machine.work}/decoy`, btoa(`.${secret}.`));
  deepStrictEqual(filesHolding(machine.root, secret), [decoy]);
  deepStrictEqual(filesHolding(machine.root, gateway.token), []);
  for (const name of ["", ...globSync("**", { cwd: world.storeRoot })]) {
    const path = `${world.storeRoot}/${name}`;
    assertMode(path, Deno.statSync(path).isFile ? 0o600 : 0o700);
  }
});

Deno.test("an agent has one owner on a gateway, and separate state on another", async () => {
  await using world = pacerelle();
  await using elsewhere = new LocalPacerelle();
  const owner = await world.connected();
  const refused = await world.run();
  strictEqual(refused.code, 1);
  match(refused.stderr, /^Another pacerelle-mcp is already serving agent_local/);

  const other = await world.connected(
    "--base-url",
    `${elsewhere.url}/`,
    "--token",
    elsewhere.token,
  );
  const [a, b] = await Promise.all([owner, other].map((each) => each.call("get_status")));
  ok(a.verification_code !== b.verification_code);
});

for (
  const [mishap, name, cause, complaint] of [
    ["a lost key", "inbox.key", Deno.removeSync, /inbox\.key is missing\.\nRestore it/],
    ["a lost database", "inbox.sqlite", Deno.removeSync, /is damaged: inbox\.sqlite is missing/],
    ["a cut database", "inbox.sqlite", (path) => Deno.truncateSync(path, 20_000), /is damaged/],
  ]
) {
  Deno.test(`${mishap} stops start-up before any key is published`, async () => {
    await using world = pacerelle();
    await (await world.connected())[Symbol.asyncDispose]();
    cause(world.storeFile(name));
    const { code, stdout, stderr } = await world.run();
    deepStrictEqual([code, stdout, world.gateway.bundles.length], [1, "", 1]);
    match(stderr, complaint);
  });
}

Deno.test("another server's state is never replaced without --new-identity", async () => {
  await using world = pacerelle();
  const theirs = world.machine.write(`${world.storeRoot}/agent_local.state`, "theirs");
  for (const _attempt of [1, 2]) {
    const { code, stderr } = await world.run();
    deepStrictEqual([code, world.gateway.requests], [1, []]);
    match(stderr, /agent_local\.state may be another Pacerelle server's state[^]*--new-identity/);
  }
  await (await world.connected("--new-identity")).kill();
  await world.connected();
  strictEqual(Deno.readTextFileSync(theirs), "theirs");
});

Deno.test("a token that has an identity gets no other without --new-identity", async () => {
  await using world = pacerelle();
  const { gateway } = world;
  await (await world.connected()).kill();
  const mistyped = ["--agent-id", "agent_locla"];
  for (const _attempt of [1, 2]) {
    const { code, stderr } = await world.run(mistyped);
    deepStrictEqual([code, gateway.bundles.length], [1, 1]);
    match(stderr, /may already have an identity[^]*agent_locla[^]*--new-identity/);
  }
  await (await world.connected(...mistyped, "--new-identity")).kill();
  ok(gateway.bundles[1].identity_key !== gateway.bundles[0].identity_key);

  gateway.token = "another-agent";
  await world.connected("--agent-id", "agent_other", "--token", gateway.token);
  match((await world.run(["--token", gateway.token])).stderr, /may already have an identity/);
});

for (const [copied, isSeenAtStart] of [["the inbox's folder", true], ["the whole root", false]]) {
  Deno.test(`an old backup of ${copied} is noticed, and no reply is sent to be lost`, async () => {
    await using world = pacerelle();
    const person = world.person();
    const exchange = async (count) => {
      await using assistant = await Assistant.connected(world.machine);
      for (let n = 0; n < count; n++) {
        await person.say("ping");
        await assistant.take();
        await assistant.call("send_message", { text: "pong" });
        await person.hear();
      }
    };
    await exchange(1);
    const folder = isSeenAtStart ? dirname(world.storeFile("inbox.key")) : world.storeRoot;
    const backup = `${world.machine.root}/backup`;
    cpSync(folder, backup, { recursive: true });
    await exchange(2);
    cpSync(backup, folder, { recursive: true });

    const assistant = await world.connected();
    const send = () => assistant.call("send_message", { text: "hello?" });
    if (isSeenAtStart) await rejects(send(), /older copy.*write again/);
    match(await refusalOf(assistant, (await person.say("unreadable")).id), /cannot be decrypted/);
    await rejects(send(), /could not be decrypted.*new conversation/);
    const [broken] = (await assistant.call("get_status")).broken_sessions;
    deepStrictEqual([broken.peer, world.gateway.sent.length], ["user_a", 3]);

    // A new session mends it, and the replay of the unreadable frame does not undo that.
    const again = world.person();
    await again.say("afresh");
    await assistant.take();
    world.gateway.hangUp();
    await again.say("after the replay");
    await assistant.take();
    const { local_id } = await send();
    strictEqual(world.gateway.sent.at(-1).id, local_id);
    deepStrictEqual((await assistant.call("get_status")).broken_sessions, []);
  });
}

function corrupt(world, table, rows) {
  const database = new DatabaseSync(world.storeFile("inbox.sqlite"));
  database.exec(`UPDATE ${table} SET sealed = randomblob(60) WHERE ${rows}`);
  database.close();
}

Deno.test("a corrupt message is set aside and named, and a corrupt identity is not replaced", async () => {
  await using world = pacerelle();
  const first = await world.connected();
  const person = world.person();
  for (const text of ["damaged", "whole"]) await person.say(text);
  await world.allAcknowledged();
  await first.kill();
  corrupt(world, "items", "sequence = 1");
  const second = await world.connected();
  strictEqual((await second.take()).text, "whole");
  const { damaged_records, pending_count } = await second.call("get_status");
  deepStrictEqual([damaged_records, pending_count], [[{ table: "items", sequence: 1 }], 0]);
  await second.kill();

  corrupt(world, "records", "true");
  const { code, stderr } = await world.run();
  deepStrictEqual([code, world.gateway.bundles.length], [1, 2]);
  match(stderr, /identity of agent_local .* is lost or damaged[^]*--new-identity/);
});

needs("Linux").test(
  "a full disk is reported, and messages are stored in order once there is room",
  async () => {
    await using world = pacerelle();
    const { assistant, limitFiles } = await world.withLimitedFiles();
    const person = world.person();
    await limitFiles(0);
    for (const text of ["1", "2"]) await person.say(text);
    await assistant.statusWhere((status) => /free space/.test(status.last_error));
    strictEqual(world.gateway.unacknowledged.size, 2);
    await limitFiles("unlimited");
    await person.say("3");
    await world.allAcknowledged();
    deepStrictEqual(texts(await assistant.call("get_history")), ["1", "2", "3"]);
    strictEqual((await assistant.call("get_status")).last_error, undefined);
  },
);

needs("deletion of open files").test(
  "a store that is deleted while in use stops it, with nothing more acknowledged",
  async () => {
    await using world = pacerelle();
    const { gateway } = world;
    const server = world.machine.start([], { program: PACERELLE_MCP });
    await until(() => gateway.sockets.size);
    Deno.removeSync(world.storeRoot, { recursive: true });
    await world.person().say("too late");
    const { code, stderr } = await server.finished;
    deepStrictEqual([code, gateway.acknowledgements], [1, []]);
    match(stderr, /was deleted or replaced while in use/);
  },
);

Deno.test("a send that is cut off by a crash is uncertain, and is not repeated", async () => {
  await using world = pacerelle();
  const link = await world.link();
  const first = await world.connected(...link.flags);
  const person = world.person({ archiveKey: new SharedKey() });
  const { id: sourceMessageId } = await person.say("tell me everything");
  await first.take();
  link.blackHole();
  first.call("send_message", { sourceMessageId, text: "at length" }).catch(() => {});
  await first.statusWhere((status) => status.uncertain_sends.length);
  await first.kill();

  const second = await world.connected();
  const { uncertain_sends: [send, ...others] } = await second.call("get_status");
  deepStrictEqual([send.delivery_status, send.source_message_id, others], [
    "unknown",
    sourceMessageId,
    [],
  ]);
  await second.call("send_message", { sourceMessageId, text: "in short" });
  strictEqual((await person.hear()).text, "in short");
});

Deno.test("a few kills during traffic lose and repeat nothing", async () => {
  await survivesKills({ kills: 6, seed: 1 });
});

for (const [ending, ...features] of [["closed stdin"], ["SIGTERM", "signals"]]) {
  needs(...features).test(`${ending} ends it cleanly, even while the gateway is down`, async () => {
    await using world = pacerelle();
    world.gateway.outages.set("PUT /agent/prekey-bundle", 503);
    const server = world.machine.start([], { program: PACERELLE_MCP });
    await until(() => /answered 503/.test(server.stderr));
    await (ending === "SIGTERM" ? server.kill() : server.closeStdin());
    const { code, stdout } = await server.finished;
    deepStrictEqual([code, stdout], [0, ""]);
  });
}

Deno.test("a wrong setting is one clear complaint, and makes no state", async (t) => {
  await using world = pacerelle();
  const cases = [
    [[], { PACERELLE_AGENT_ID: undefined }, /^PACERELLE_AGENT_ID is not set/],
    [[], { PACERELLE_AGENT_TOKEN: " " }, /^PACERELLE_AGENT_TOKEN is not set/],
    [["--token", "a secret"], {}, /^--token holds a space/],
    [["secret"], {}, /takes only flags/],
    [["--base-url", "ftp://127.0.0.1"], {}, /^--base-url does not start with https/],
    [[], { PACERELLE_WS_URL: "ws://u:secret@127.0.0.1" }, /^PACERELLE_WS_URL cannot have cred/],
    [
      ["--ws-url", "wss://papaya.test"],
      { ALL_PROXY: "socks5://u:secret@127.0.0.1:9" },
      /^ALL_PROXY is not an HTTP/,
    ],
    [["--trust", "1234"], {}, /needs a verification code/],
    [["--colour"], {}, /--colour/],
  ];
  for (const [args, env, complaint] of cases) {
    await t.step(String(complaint), async () => {
      const { code, stdout, stderr } = await world.run(args, { env });
      deepStrictEqual([code, stdout, stderr.trim().split("\n").length], [2, "", 2]);
      match(stderr, complaint);
      ok(!stderr.includes("secret"));
    });
  }
  deepStrictEqual(globSync(".pacerelle", { cwd: world.machine.userHome }), []);
});

Deno.test("libsignal is in pacerelle-mcp, and papaya-agent contains none of it", async () => {
  const holding = (pattern) =>
    globSync(pattern, { cwd: DIST }).map(normalize).filter((name) =>
      /LibSignalError|SessionCipher_|No native build/.test(
        Deno.readTextFileSync(`${DIST}/${name}`),
      )
    );
  ok(holding("pacerelle/*.js").includes("pacerelle/serve.js"));
  deepStrictEqual(holding("*.js"), []);

  const args = ["info", "--json", "src/main.ts"];
  const { stdout } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).output();
  const modules = JSON.parse(new TextDecoder().decode(stdout)).modules.map((each) =>
    each.specifier
  );
  ok(modules.some((name) => name.endsWith("/commands.entry.ts")));
  deepStrictEqual(modules.filter((name) => /libsignal|\/src\/pacerelle\//.test(name)), []);
});
