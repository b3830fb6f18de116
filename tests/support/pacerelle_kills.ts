import { deepStrictEqual, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { SharedKey } from "../../tools/local-pacerelle/cipher.ts";
import { Group } from "../../tools/local-pacerelle/people.ts";
import { filesHolding, pacerelle } from "./pacerelle.ts";

const WORDS = "persimmon request";

/**
 * Kills `pacerelle-mcp` at random moments while it receives, replies and marks. Then checks that
 * each message was delivered once, that replies still decrypt, and that none was sent twice.
 */
export async function survivesKills({ kills, seed }) {
  await using world = pacerelle();
  const { gateway } = world;
  const people = [world.person({ archiveKey: new SharedKey() }), world.person({ user: "user_b" })];
  const group = new Group(gateway, world.person({ conversation: "team" }));
  const said = new Map();
  /** The sequence under which each message was seen. A second delivery would have another. */
  const seen = new Map();
  const marked = new Set();
  const submitted = [];
  const uncertain = new Set();

  async function work(assistant, timeoutMs) {
    const { messages } = await assistant.call("wait_for_messages", { limit: 5, timeoutMs });
    for (const { id, text, sequence } of messages) {
      strictEqual(text, said.get(id));
      ok(!marked.has(id), "a processed message came back");
      strictEqual(seen.get(id) ?? sequence, sequence, "a message was delivered twice");
      seen.set(id, sequence);
      const reply = await assistant.call("send_message", {
        sourceMessageId: id,
        text: `re ${text}`,
      });
      submitted.push(reply.local_id);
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
    const assistant = await (round % 2 ? world.start() : world.connected());
    for (const send of (await assistant.call("get_status")).uncertain_sends) {
      uncertain.add(send.local_id);
    }
    const working = (async () => {
      while (true) await work(assistant, 1000);
    })().catch((error) => error);
    const talking = burst(round);
    await new Promise((resolve) => setTimeout(resolve, ms));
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
  const status = await last.statusWhere(() => gateway.sent.at(-1)?.id === submitted.at(-1));
  deepStrictEqual([status.pending_count, status.refused_count], [0, 0]);
  deepStrictEqual([...seen.keys()].sort(), [...said.keys()].sort());
  strictEqual(Number(status.cursor.split(":")[1]), said.size, "the inbox took a message twice");
  strictEqual(new Set(gateway.sent.map(({ id }) => id)).size, gateway.sent.length);
  deepStrictEqual(filesHolding(world.machine.root, WORDS), []);
  return {
    messages: said.size,
    killedMidTraffic,
    killedBeforeAcknowledging,
    uncertainSends: uncertain.size,
  };
}
