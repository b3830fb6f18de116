import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { until } from "../../tools/machine.ts";
import { connectedMachine } from "../support/connected_machine.ts";
import { McpHost } from "../support/mcp_host.ts";
import { eventIdsIn, post } from "../support/sessions.ts";

const SESSIONS = 10;
const EVENTS = 1000;
const PATIENCE_MS = 60_000;
/** A listener leaves an event to a session for two minutes. */
const LISTENER_PATIENCE_MS = 150_000;

/** A model that answers whatever comes, in a host that restarts its server when that dies. */
class Worker {
  threads = [];
  received = [];
  /** Its server may be killed, since it is not between being shown an event and answering it. */
  waiting = false;
  #stopped = false;
  /** What a server wrote as it was killed. It could not record that, so may rightly say it again. */
  #lastWords = new Set();

  constructor(readonly machine, readonly name) {}

  async open() {
    this.host = await McpHost.open(this.machine);
    await this.host.hook("UserPromptSubmit", this.name).then((out) =>
      this.#note(out?.hookSpecificOutput.additionalContext)
    );
  }

  #note(text = "") {
    this.received.push(...eventIdsIn(text).filter((id) => !this.#lastWords.delete(id)));
    this.unanswered = new Set(
      Array.from(text.matchAll(/^Subject: (\S+)/gm), ([, subject]) => subject),
    );
  }

  async work() {
    while (!this.#stopped) {
      for (const subject of this.unanswered) await post(this.host, subject);
      const id = crypto.randomUUID();
      const params = { name: "papaya_wait", arguments: { timeout_seconds: 1 } };
      await this.host.send({ id, method: "tools/call", params });
      this.waiting = true;
      let dead = false;
      this.host.process.finished.then(() => dead = true);
      const answer = () => this.host.messages.findLast((message) => message.id === id);
      await until(() => dead || answer(), "papaya_wait", PATIENCE_MS);
      this.waiting = false;
      const { result } = answer() ?? {};
      this.#note(result?.content[0].text);
      if (dead || this.killed) {
        await this.host.process.finished;
        for (const id of eventIdsIn(result?.content[0].text ?? "")) this.#lastWords.add(id);
        const owed = this.unanswered;
        this.killed = false;
        await this.open();
        this.unanswered = this.unanswered.union(owed);
      }
    }
  }

  stop() {
    this.#stopped = true;
  }
}

/** The process that holds the lock on following the stream. */
function followerPid({ home }, connection) {
  const { ino } = Deno.statSync(join(home, "sessions", `follower-${connection.id}.lock`));
  return Number(
    new RegExp(`WRITE (\\d+) \\w+:\\w+:${ino} `).exec(Deno.readTextFileSync("/proc/locks"))?.[1],
  );
}

/** Sends replies at random, killing the follower after each fifty. Returns each one's session. */
async function traffic({ machine, papaya, connection }, workers, done, also = () => {}) {
  for (const worker of workers) {
    await worker.open();
    for (let count = 0; count < 5; count++) worker.threads.push(await post(worker.host));
  }
  const working = workers.map((worker) => worker.work());
  const owners = new Map();
  let [seed, kills] = [7, 0];
  const pick = (list) => list[(seed = seed * 48271 % 0x7fffffff) % list.length];
  try {
    while (owners.size < EVENTS) {
      for (let count = 0; count < 50; count++) {
        const worker = pick(workers);
        owners.set(papaya.events.mention({ subject: pick(worker.threads) }).id, worker);
        also(count);
      }
      await until(
        () => {
          const pid = followerPid(machine, connection);
          const follower = workers.find(({ host }) => host.process.pid === pid);
          if (!follower?.waiting || follower.killed) return false;
          follower.killed = true;
          follower.host.process.kill("SIGKILL");
          return ++kills;
        },
        "a follower",
        PATIENCE_MS,
      );
      await until(() => done() >= owners.size - 100, "progress", PATIENCE_MS);
    }
    await until(() => done() >= EVENTS, () => `all events, with ${done()} done`, PATIENCE_MS);
  } finally {
    for (const worker of workers) worker.stop();
    await Promise.all(working);
  }
  strictEqual(kills, EVENTS / 50);
  return owners;
}

const newWorkers = (machine) =>
  Array.from({ length: SESSIONS }, (_, n) => new Worker(machine, `s${n}`));
const sorted = (ids) => ids.toSorted((a, b) => a - b);

Deno.test("each of 1,000 events reaches exactly its session, while the follower keeps being killed", async () => {
  await using setup = connectedMachine({ record: false });
  const workers = newWorkers(setup.machine);
  const owners = await traffic(
    setup,
    workers,
    () => new Set(workers.flatMap((w) => w.received)).size,
  );
  for (const worker of workers) {
    deepStrictEqual(
      sorted(worker.received),
      [...owners.keys()].filter((id) => owners.get(id) === worker),
    );
  }
});

Deno.test("with a listener running too, no event is answered twice", async () => {
  await using setup = connectedMachine({ record: false });
  const { machine, papaya, connection } = setup;
  const log = join(machine.root, "runs");
  machine.script("harness", `echo "\${PAPAYA_JOB_ID#event-}" >> ${log}`);
  const listener = machine.start(["listen", "--run", "harness {prompt}", "--max-concurrent", "4"]);
  await until(() => papaya.doorbell.ears.size);
  const workers = newWorkers(machine);
  const ran = () => (readText(log) ?? "").split("\n").filter(Boolean).map(Number);
  const others = [];
  const answered = () => [...ran(), ...workers.flatMap((worker) => worker.received)];
  const owners = await traffic(
    setup,
    workers,
    () => new Set(answered()).difference(new Set(others)).size,
    (count) => count % 10 === 0 && others.push(papaya.events.assign().id),
  );
  // Only once the listener has acked everything is it sure to run nothing more.
  const settled = () => connection.acked === papaya.events.head && !papaya.leases.active().length;
  await until(settled, "the listener to settle", LISTENER_PATIENCE_MS);
  await listener.kill();
  deepStrictEqual(sorted(answered()), sorted([...owners.keys(), ...others]));
  ok(others.every((id) => ran().includes(id)));
});
