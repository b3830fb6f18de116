import { deepStrictEqual, match, rejects } from "node:assert";
import { simulate } from "./simulation/simulate.ts";

// SEED=7 replays one story. SEED=1000 SEEDS=5000 looks further.
const first = Number(Deno.env.get("SEED") ?? 1);
const count = Number(Deno.env.get("SEEDS") ?? (Deno.env.has("SEED") ? 1 : 500));

Deno.test(`listeners keep their promises through ${count} stories of trouble`, async () => {
  let told = "";
  for (let seed = first; seed < first + count; seed++) {
    const story = await simulate(seed);
    if (seed < first + 500) told += story.join("\n");
  }
  if (count < 500) return;
  const paths = [
    /re-bid .* expired/,
    /re-bid .* declined/,
    /giving back/,
    /lease was lost/,
    /clock was set/,
  ];
  for (const path of [...paths, /already finished/, /took it away/, /could not release/, /woke/]) {
    match(told, path);
  }
});

Deno.test("a seed always tells the same story", async () => {
  deepStrictEqual(await simulate(7), await simulate(7));
});

const sabotages = [
  ["acks past a running event", "promise 1", ({ ledger }) => {
    ledger.queue.finishedUpTo = (position) => position;
  }],
  ["forgets an event that it lost to a peer", "promise 1", ({ ledger }) => {
    ledger.queue.lose = (id) => ledger.queue.remove(id);
  }],
  ["releases an interrupted run as finished", "promise 1", ({ api }) => {
    const release = api.release.bind(api);
    api.release = (lease, options) => release(lease, { ...options, decline: undefined });
  }],
  ["works on after its lease has ended", "promise 2", (parts) => {
    const { startJob } = parts;
    parts.startJob = (job) => startJob({ ...job, signal: new AbortController().signal });
  }],
  ["releases before a dead listener's job has gone", "promise 2", (parts) => {
    parts.abandonedJobEnds = () => Promise.resolve(true);
  }],
  ["overlooks what peers have finished", "promise 3", ({ api }) => {
    const pull = api.pull.bind(api);
    api.pull = async (...args) => {
      const page = await pull(...args);
      return { ...page, events: page.events.filter(({ payload }) => payload.reason !== "holder") };
    };
  }],
  ["lets one run hold up the rest", "promise 4", ({ ledger: { queue } }) => {
    const { next } = Object.getPrototypeOf(queue);
    queue.next = (lane, busy) => [...busy].length ? undefined : next.call(queue, lane, []);
  }],
];

for (const [fault, promise, sabotage] of sabotages) {
  Deno.test(`the simulation catches a listener that ${fault}`, async () => {
    await rejects(async () => {
      for (let seed = 1; seed <= 200; seed++) await simulate(seed, sabotage);
    }, new RegExp(`Seed \\d+: ${promise}`));
  });
}
