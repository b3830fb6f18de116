import { deepStrictEqual, match, rejects } from "node:assert";
import { PRIVATE } from "./simulation/jobs.ts";
import { simulate, SWITCHES } from "./simulation/simulate.ts";

// SEED=7 replays one story. SEED=1000 SEEDS=5000 looks further. SWITCH names one of SWITCHES.
const first = Number(Deno.env.get("SEED") ?? 1);
const count = Number(Deno.env.get("SEEDS") ?? (Deno.env.has("SEED") ? 1 : 500));
const settings = SWITCHES[Deno.env.get("SWITCH")];
const LONG_WAITS = { longShare: 1, troubles: ["clock set back"] };

Deno.test(`listeners keep their promises through ${count} stories of trouble`, async () => {
  let told = "";
  for (let seed = first; seed < first + count; seed++) {
    const story = await simulate(seed, { settings });
    if (seed < first + 500) told += story.join("\n");
  }
  if (count < 500) return;
  // Few stories keep work waiting for as long as Papaya's window.
  for (let seed = 1; seed <= 10; seed++) {
    told += (await simulate(seed, { settings, ...LONG_WAITS })).join("\n");
  }
  const paths = [
    /re-bid .* expired/,
    /re-bid .* declined/,
    /taking up/,
    /lease was lost/,
    /clock was set/,
    /already finished/,
    /took it away/,
    /could not release/,
    /woke/,
    /stale/,
    /stalled after/,
    /will be tried again/,
    /paused for/,
    /reserved while it waits/,
    /job-\d succeeded/,
    /now someone else's/,
    /into its run/,
    /cancelled after/,
    /resumed/,
  ];
  for (const path of paths) match(told, path);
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
  ["releases a message that it could not answer as finished", "promise 1", ({ api }) => {
    const release = api.release.bind(api);
    api.release = (lease, options) => release(lease, { ...options, decline: undefined });
  }],
  ["believes the notice of its own orderly stop", "promise 1", ({ ledger: { queue } }) => {
    queue.noteReleased = () => {};
  }, { troubles: ["shutdown"] }],
  ["takes messages for older than they are", "promise 1", ({ policy }) => {
    policy.maxAgeMs /= 4;
  }],
  ["claims dispatched jobs while it is paused", "promise 1", (deps, machine) => {
    const { emit } = deps;
    deps.emit = (news) => {
      emit(news);
      if (news.type === "breaker_opened") machine.process.scheduler.breaker.until = 0;
    };
  }],
  ["works on after its lease has ended", "promise 2", (deps) => {
    const { runJob } = deps;
    deps.runJob = (job) => {
      const handle = runJob(job);
      return { ...handle, stop: (reason) => reason === "lease_lost" || handle.stop(reason) };
    };
  }, { troubles: ["partition"] }],
  ["releases before a dead listener's job has gone", "promise 2", (deps) => {
    deps.abandonedJobEnds = () => Promise.resolve(true);
  }, { troubles: ["crash"] }],
  ["overlooks what peers have finished", "promise 3", ({ api }) => {
    const pull = api.pull.bind(api);
    api.pull = async (...args) => {
      const page = await pull(...args);
      return { ...page, events: page.events.filter(({ payload }) => payload.reason !== "holder") };
    };
  }, { settings: { routing: false } }],
  ["lets one run hold up the rest", "promise 4", ({ ledger: { queue } }) => {
    const { next } = Object.getPrototypeOf(queue);
    queue.next = (lane, busy) => [...busy].length ? undefined : next.call(queue, lane, []);
  }],
  ["lets a stalled job be", "promise 4", ({ limits }) => {
    limits.stallAfterMs = 0;
  }],
  ["expands what people wrote", "promise 5", (deps) => {
    const { runJob } = deps;
    deps.runJob = (job) => {
      if (job.input.event) job.input.event.payload.text += " root";
      return runJob(job);
    };
  }],
  ["declines its work items when it stops", "promise 6", (deps) => {
    deps.handBackOnShutdown = true;
  }, { troubles: ["shutdown"] }],
  ["leaves its lease to expire after a crash", "promise 6", ({ ledger }) => {
    ledger.run("DELETE FROM leases WHERE pid IS NOT NULL");
    ledger.run(
      "UPDATE events SET lease_id = NULL WHERE lease_id NOT IN (SELECT session_id FROM leases) AND NOT released",
    );
  }],
  ["reserves nothing until it has a slot", "promise 6", ({ ledger: { queue } }) => {
    queue.unheld = () => [];
  }, LONG_WAITS],
  ["takes a message for read once it is sent", "promise 1", (deps) => {
    sending(deps, () => Promise.resolve(true));
  }],
  ["runs a comment that its job has read", "promise 3", (deps) => {
    sending(deps, (send, text) => send(text).then(() => false));
  }],
  ["forgets a cancel when it starts", "control: .* cancel", ({ ledger }) => {
    ledger.run("DELETE FROM requests");
  }, { troubles: ["cancel", "crash"] }],
  ["forgets a pause when it starts", "control: .* paused", ({ ledger }) => {
    ledger.setFact("pausedAt", undefined);
  }, { troubles: ["pause", "crash"] }],
  ["keeps its faults to itself", "reports: 1 of final_fault", ({ reporter }) => {
    const hear = reporter.hear.bind(reporter);
    reporter.hear = (news) => news.result?.cause.kind === "final_fault" || hear(news);
  }],
  ["forgets its posts when it dies", "reports: ", ({ ledger }) => {
    ledger.exec(
      "CREATE TRIGGER IF NOT EXISTS forget AFTER INSERT ON outbox BEGIN DELETE FROM outbox; END",
    );
  }],
  ["posts again without reading back", "reports: .* told [2-9]", (_, machine) => {
    const emptyList = (url) => url.replace(/\/[^/]+\/comments$/, "?status=none");
    tamper(machine, (url, init) => [init.method === "GET" ? emptyList(url) : url, init]);
    machine.flakyUntil = machine.trouble(60_000);
  }],
  ["passes on a host's words", "reports: people were shown", (_, machine) => {
    tamper(
      machine,
      (url, init) => [url, { ...init, body: init.body?.replace("failed.", PRIVATE) }],
    );
  }],
  ["mentions people", "reports: .* mentions", (_, machine) => {
    tamper(machine, (url, init) => [url, { ...init, body: init.body?.replace("@\u2060", "@") }]);
  }],
  ["releases an instruction before its result", "reports: instruction.* no result", (deps) => {
    deps.beforeRelease = undefined;
  }],
  ["has no result for a job that it died with", "reports: job-", ({ results }) => {
    results.hold = () => {};
  }, { troubles: ["crash"] }],
];

/** Changes how each job is sent a message. */
function sending(deps, send) {
  const { runJob } = deps;
  deps.runJob = (job) => {
    const handle = runJob(job);
    return { ...handle, send: (text) => send(handle.send, text) };
  };
}

/** Changes each request that a machine makes. */
function tamper(machine, change) {
  const { fetch } = Object.getPrototypeOf(machine);
  machine.fetch = (url, init, process) => fetch.call(machine, ...change(url, init), process);
}

for (const [fault, promise, sabotage, stories] of sabotages) {
  Deno.test(`the simulation catches a listener that ${fault}`, async () => {
    await rejects(async () => {
      for (let seed = 1; seed <= 500; seed++) await simulate(seed, { sabotage, ...stories });
    }, new RegExp(`Seed \\d+: ${promise}`));
  });
}
