/** `pacerelle-mcp` through the MCP SDK's client, with real encryption and a synced disk. @module */

import { ok, strictEqual } from "node:assert";
import { Assistant } from "../../local-pacerelle/assistant.ts";
import { LocalPacerelle } from "../../local-pacerelle/gateway.ts";
import { Group, Person } from "../../local-pacerelle/people.ts";
import { Machine, until } from "../../machine.ts";
import { residentMb, timed } from "../measure.ts";
import { type Bench, type Contender, OURS, type Suite } from "../suite.ts";

interface Rig {
  gateway: LocalPacerelle;
  machine: Machine;
  assistant: Assistant;
  person: Person;
}

const TEXT = "Please look at the failing build. ".repeat(30);
const MIB = 2 ** 20;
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
const waking = ({ gateway, assistant, person }: Rig, text: string): Contender => async () => {
  const frame = await person.write(text);
  const waiting = assistant.call("wait_for_messages");
  // Calls are taken in order, so the wait has begun once this one is answered.
  await assistant.call("get_status");
  const ms = await timed(async () => {
    gateway.deliver(frame);
    ok((await waiting).messages[0].text.startsWith(TEXT));
  });
  await assistant.take();
  return { ms };
};

/** From the call to its result, which comes once the gateway has the reply. */
const replying = ({ assistant }: Rig, to: Person | Group, text: string): Contender => async () => {
  await to.say(TEXT);
  const sourceMessageId = (await assistant.take()).id;
  const ms = await timed(() => assistant.call("send_message", { sourceMessageId, text }));
  strictEqual((await to.hear()).text, text);
  return { ms };
};

/** `get_attachment`, and then `send_file` of what it saved. */
const echoingFile = ({ gateway, assistant, person }: Rig, size: number): Contender => async () => {
  const file = { name: "a.zip", mime: "application/zip", bytes: new Uint8Array(size).fill(7) };
  const { id } = await person.share(TEXT, file);
  await assistant.take();
  const ms = await timed(async () => {
    const { path } = await assistant.call("get_attachment", { messageId: id, asFile: true });
    await assistant.call("send_file", { sourceMessageId: id, path });
  });
  strictEqual((await person.filesIn(await person.hear()))[0]!.bytes.length, size);
  gateway.blobs.clear();
  return { ms };
};

/** From spawning it to its open socket, which waits for its keys to be published. */
const starting = ({ machine }: Rig): Contender => async () => {
  const start = performance.now();
  await using assistant = await Assistant.connected(machine);
  strictEqual((await assistant.call("get_status")).new_identity, false);
  return { ms: performance.now() - start, mb: residentMb(assistant.pid) };
};

async function messages(bench: Bench, stack: AsyncDisposableStack): Promise<void> {
  const empty = await rig(stack, 0);
  const { gateway, person } = empty;
  const group = new Group(gateway, new Person(gateway, { user: "user_b", conversation: "team" }));
  await group.rotate();
  const long = TEXT.repeat(1000).slice(0, 1_000_000);
  await bench.compare({
    name: "a 1 KB message to a waiting call's return",
    rounds: 200,
    contenders: { [OURS]: waking(empty, TEXT) },
    targets: [{ metric: "ms", under: 10 }],
  });
  const cases = {
    "a 1 MB message to a waiting call's return": { [OURS]: waking(empty, long) },
    "`send_message`": {
      "1 KB": replying(empty, person, TEXT),
      "1 KB, to a group": replying(empty, group, TEXT),
      "1 MB": replying(empty, person, long),
    },
    "a file received and sent back": {
      "10 KB": echoingFile(empty, 10_000),
      "25 MiB": echoingFile(empty, 25 * MIB),
    },
  };
  for (const [name, contenders] of Object.entries(cases)) {
    await bench.compare({ name, rounds: 9, contenders });
  }
}

async function backlogs(bench: Bench, stack: AsyncDisposableStack): Promise<void> {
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
  if (!bench.wants(names[2])) return;
  const popular = await rig(stack, 0);
  for (let n = 0; n < 1000; n++) await new Person(popular.gateway, { user: `user_${n}` }).say("hi");
  await until(() => popular.gateway.unacknowledged.size === 0, "the sessions", 300_000);
  await Promise.all([large, small, popular].map(({ assistant }) => assistant.kill()));
  await bench.compare({
    name: names[2],
    rounds: 7,
    contenders: {
      [LARGE]: starting(large),
      "1,000 sessions": starting(popular),
      [SMALL]: starting(small),
    },
  });
}

export default {
  title: "pacerelle-mcp",
  async run(bench) {
    await using stack = new AsyncDisposableStack();
    await messages(bench, stack);
    await backlogs(bench, stack);
  },
} satisfies Suite;
