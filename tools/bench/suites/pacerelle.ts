/** `pacerelle-mcp` through the MCP SDK's client, with real encryption and a synced disk. @module */

import { strictEqual } from "node:assert";
import { Assistant } from "../../local-pacerelle/assistant.ts";
import { LocalPacerelle } from "../../local-pacerelle/gateway.ts";
import { Person } from "../../local-pacerelle/people.ts";
import { Machine, until } from "../../machine.ts";
import { residentMb, timed } from "../measure.ts";
import { type Contender, OURS, type Suite } from "../suite.ts";

interface Rig {
  gateway: LocalPacerelle;
  machine: Machine;
  assistant: Assistant;
  person: Person;
}

const TEXT = "Please look at the failing build. ".repeat(30);
const [LARGE, SMALL] = ["10,000 pending", "100 pending"];

async function rig(stack: AsyncDisposableStack, pending: number): Promise<Rig> {
  const gateway = stack.use(new LocalPacerelle());
  const machine = stack.use(new Machine(gateway.env));
  const assistant = stack.use(await Assistant.connected(machine));
  const person = new Person(gateway);
  // Until a person has read a reply, each of their messages also carries the session's set-up.
  await person.say("hello");
  await assistant.take();
  await assistant.call("send_message", { text: "hello" });
  await person.hear();
  for (let n = 0; n < pending; n++) await person.say(TEXT);
  await until(() => gateway.unacknowledged.size === 0, "the backlog", 300_000);
  return { gateway, machine, assistant, person };
}

/** From the gateway's send to its receipt of the acknowledgement. */
const receiving = ({ gateway, assistant, person }: Rig): Contender => async () => {
  const frame = await person.write(TEXT);
  const ms = await timed(() =>
    new Promise((acknowledged) => {
      gateway.onFrame = acknowledged;
      gateway.deliver(frame);
    })
  );
  strictEqual(gateway.unacknowledged.size, 0);
  await assistant.take();
  return { ms, mb: residentMb(assistant.pid) };
};

const marking = ({ gateway, assistant, person }: Rig): Contender => async () => {
  await person.say(TEXT);
  await until(() => gateway.unacknowledged.size === 0);
  const before = (await assistant.call("get_status")).pending_count;
  const { messages: [{ id: messageId }] } = await assistant.call("wait_for_messages", { limit: 1 });
  const ms = await timed(async () => {
    strictEqual((await assistant.call("mark_processed", { messageId })).pending_count, before - 1);
  });
  return { ms };
};

/** From the gateway's send to the host's receipt of the result. */
const waking = ({ gateway, assistant, person }: Rig): Contender => async () => {
  const frame = await person.write(TEXT);
  const waiting = assistant.call("wait_for_messages");
  // Calls are taken in order, so the wait has begun once this one is answered.
  await assistant.call("get_status");
  const ms = await timed(async () => {
    gateway.deliver(frame);
    strictEqual((await waiting).messages[0].text, TEXT);
  });
  await assistant.take();
  return { ms };
};

/** From spawning it to its first answer. */
const starting = ({ machine }: Rig): Contender => async () => {
  const start = performance.now();
  await using assistant = await Assistant.start(machine);
  strictEqual((await assistant.call("get_status")).new_identity, false);
  return { ms: performance.now() - start, mb: residentMb(assistant.pid) };
};

export default {
  title: "pacerelle-mcp",
  async run(bench) {
    await using stack = new AsyncDisposableStack();
    await bench.compare({
      name: "a 1 KB message to a waiting call's return",
      rounds: 200,
      contenders: { [OURS]: waking(await rig(stack, 0)) },
      targets: [{ metric: "ms", under: 10 }],
    });

    const names = ["receiving a 1 KB message", "`mark_processed`", "starting"] as const;
    if (!names.some((name) => bench.wants(name))) return;
    const [large, small] = [await rig(stack, 10_000), await rig(stack, 100)];
    for (const [name, contender] of [[names[0], receiving], [names[1], marking]] as const) {
      await bench.compare({
        name,
        rounds: 200,
        contenders: { [LARGE]: contender(large), [SMALL]: contender(small) },
        targets: [{ metric: "ms", atMostShare: 1.25, of: [SMALL] }],
      });
    }
    await Promise.all([large, small].map(({ assistant }) => assistant.kill()));
    await bench.compare({
      name: names[2],
      rounds: 7,
      contenders: { [LARGE]: starting(large), [SMALL]: starting(small) },
    });
  },
} satisfies Suite;
