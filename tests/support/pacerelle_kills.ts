import { deepStrictEqual, fail, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { SharedKey } from "../../tools/local-pacerelle/cipher.ts";
import { Group } from "../../tools/local-pacerelle/people.ts";
import { filesHolding, pacerelle } from "./pacerelle.ts";

const WORDS = "persimmon request";

/**
 * Kills `pacerelle-mcp` at random moments while it receives, replies and marks, in every third
 * round after its link has gone dead. Then checks that each message was delivered once, that
 * replies still decrypt, that none was sent twice, and that each arrived or was listed as uncertain.
 */
export async function survivesKills({ kills, seed }) {
  await using world = pacerelle();
  const { gateway } = world;
  const link = await world.link();
  const people = [world.person({ archiveKey: new SharedKey() }), world.person({ user: "user_b" })];
  const group = new Group(gateway, world.person({ conversation: "team" }));
  const said = new Map();
  /** The sequence under which each message was seen. A second delivery would have another. */
  const seen = new Map();
  const marked = new Set();
  /** Every reply that the server has admitted to, in an answer or in its history. */
  const replies = new Set();
  const uncertain = new Set();

  async function reviewReplies(assistant) {
    for (const { local_id } of await assistant.call("get_history", { limit: 200 })) {
      if (local_id) replies.add(local_id);
    }
    for (const { local_id } of (await assistant.call("get_status")).uncertain_sends) {
      uncertain.add(local_id);
      await assistant.call("dismiss_send", { localId: local_id });
    }
  }

  async function reply(assistant, sourceMessageId, text) {
    try {
      replies.add((await assistant.call("send_message", { sourceMessageId, text })).local_id);
    } catch (error) {
      const [, id] =
        /delivery of (\S+) is unknown|the connection to the gateway is/.exec(error.message) ??
          fail(error);
      if (id) replies.add(id);
    }
  }

  async function work(assistant, timeoutMs) {
    const { messages } = await assistant.call("wait_for_messages", { limit: 5, timeoutMs });
    for (const { id, text, sequence } of messages) {
      strictEqual(text, said.get(id));
      ok(!marked.has(id), "a processed message came back");
      strictEqual(seen.get(id) ?? sequence, sequence, "a message was delivered twice");
      seen.set(id, sequence);
      await reply(assistant, id, `re ${text}`);
      await assistant.call("mark_processed", { messageId: id });
      marked.add(id);
    }
    return messages.length;
  }

  async function burst(round) {
    if (round % 20 === 0) await group.rotate();
    const newcomer = world.person({ conversation: `new ${round}` });
    for (const speaker of [newcomer, ...people, group, ...people, group, ...people]) {
      const text = `${WORDS} ${said.size}`;
      said.set((await speaker.say(text)).id, text);
    }
  }

  let killedMidTraffic = 0;
  let killedBeforeAcknowledging = 0;
  const moments = await fc.sample(fc.noBias(fc.integer({ min: 0, max: 120 })), {
    seed,
    numRuns: kills,
  });
  for (const [round, ms] of moments.entries()) {
    // Every other round is killed on its way up, while it publishes keys or takes the replay.
    const assistant = await (round % 2 ? world.start : world.connected)(...link.flags);
    await reviewReplies(assistant);
    const working = (async () => {
      while (true) await work(assistant, 1000);
    })().catch((error) => error);
    const talking = burst(round);
    const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    await pause(ms);
    if (round % 3 === 0) {
      link.blackHole();
      await pause(40);
      // Some dead links are found out before the kill, and the others never are.
      if (round % 4 === 0) link.reset();
      await pause(20);
    }
    if (seen.size < said.size) killedMidTraffic++;
    if (gateway.unacknowledged.size) killedBeforeAcknowledging++;
    await assistant.kill();
    await talking;
    const ending = await working;
    if (!/Connection closed|Not connected|EPIPE/.test(ending.message)) throw ending;
    for (const person of people) {
      while (person.unheard.length) ok((await person.hear()).text.startsWith("re "));
    }
  }

  const last = await world.connected();
  await last.statusWhere(() => gateway.unacknowledged.size === 0);
  while (await work(last, 0));
  await reviewReplies(last);
  const status = await last.call("get_status");
  const arrived = new Set(gateway.sent.map(({ id }) => id));
  const lost = replies.union(uncertain).difference(arrived);
  deepStrictEqual([...lost.difference(uncertain)], [], "a reply was lost, and not listed");
  deepStrictEqual([status.pending_count, status.refused_count], [0, 0]);
  deepStrictEqual([...seen.keys()].sort(), [...said.keys()].sort());
  strictEqual(Number(status.cursor.split(":")[1]), said.size, "the inbox took a message twice");
  strictEqual(arrived.size, gateway.sent.length);
  deepStrictEqual(filesHolding(world.machine.root, WORDS), []);
  return {
    messages: said.size,
    killedMidTraffic,
    killedBeforeAcknowledging,
    uncertainSends: uncertain.size,
    lostAndListed: lost.size,
  };
}
