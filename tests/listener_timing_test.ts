/** What the listener does over minutes and hours, on simulated time. */

import { deepStrictEqual, ok, rejects, strictEqual } from "node:assert";
import { ApiError } from "../src/papaya/api_error.ts";
import {
  changesOf,
  DONE,
  FAILED,
  HOUR,
  leased,
  LIMITED,
  oneMachine,
  outcomesOf,
  ROUTED,
  takeovers,
  untilStopped,
} from "./simulation/one_machine.ts";

Deno.test("an event that always fails is tried seven times, and then given up", async () => {
  using it = oneMachine(() => FAILED);
  it.papaya.events.assign();
  await it.pass(13 * HOUR);
  deepStrictEqual(it.starts.map(({ seconds }) => Math.round(seconds / 30)), [
    0,
    1,
    5,
    21,
    85,
    325,
    565,
  ]);
  strictEqual(it.machine.connection.acked, it.papaya.events.head);
});

Deno.test("a usage limit of many hours loses nothing, and is probed seldom", async () => {
  let limited = true;
  using it = oneMachine(() => limited ? LIMITED : DONE);
  it.papaya.events.assignMany(2);
  await it.pass(5 * HOUR);
  const probes = it.starts.length;
  ok(probes > 14 && probes < 45, `${probes} probes`);
  limited = false;
  await it.pass(HOUR / 4 + 5);
  deepStrictEqual(it.starts.slice(probes).map(({ id }) => id).sort(), [1, 2]);
  strictEqual(it.machine.ledger.queue.size(), 0);
});

Deno.test("one subject runs at most thirty times an hour, and the rest wait", async () => {
  using it = oneMachine();
  for (let count = 0; count < 35; count++) it.papaya.events.comment({ subject: "work_item:1" });
  await it.pass(HOUR - 5);
  strictEqual(it.starts.length, 30);
  await it.pass(60);
  strictEqual(it.starts.length, 35);
});

Deno.test("a hold-off delays its own event and no other", async () => {
  using it = oneMachine();
  it.papaya.events.mention({ envelope: { hold_off_ms: 40_000 } });
  it.papaya.events.mention();
  await it.pass(60);
  deepStrictEqual(it.starts, [{ id: 2, seconds: 0 }, { id: 1, seconds: 40 }]);
});

Deno.test("Retry-After holds pulls and bids back, whatever the doorbell says", async () => {
  for (const route of [/GET .*\/events$/, "/reserve"]) {
    using it = oneMachine();
    await it.pass(1);
    const fault = it.papaya.faults.add({ route, status: 429, retryAfter: 120 });
    for (let second = 0; second < 100; second += 10) {
      it.papaya.events.assign();
      await it.pass(10);
    }
    strictEqual(fault.hits, 1);
    fault.remove();
    await it.pass(30);
    strictEqual(it.starts.length, 10);
  }
});

Deno.test("after a sleep, assigned work runs and old conversation does not", async () => {
  using it = oneMachine();
  await it.pass(1);
  it.machine.sleep(HOUR * 1000);
  const [, assigned] = [it.papaya.events.mention(), it.papaya.events.assign()];
  await it.pass(HOUR + 10);
  deepStrictEqual(it.starts.map(({ id }) => id), [assigned.id]);
});

Deno.test("a mention's age counts from the release that freed its subject", async () => {
  using it = oneMachine();
  const { subject } = it.papaya.events.mention();
  it.papaya.leases.reserve(it.papaya.connect(), subject, "peer", 800);
  await it.pass(810);
  it.papaya.leases.expireDue();
  await it.pass(5);
  strictEqual(it.starts.length, 1);
});

Deno.test("an event is left to a live session for two minutes at most", async () => {
  using it = oneMachine(undefined, { sessionClaim: ({ id }) => id === 1 ? "expected" : undefined });
  it.papaya.events.comment();
  it.papaya.events.comment();
  await it.pass(200);
  deepStrictEqual(it.starts.map(({ id, seconds }) => [id, Math.floor(seconds / 10)]), [[2, 0], [
    1,
    12,
  ]]);
});

Deno.test("peers hear of a finished event even when its lease ran out first", async () => {
  using it = oneMachine(() => {
    it.machine.cutOffUntil = it.time.now + 1_000_000;
    return DONE;
  });
  it.papaya.events.assign();
  await it.pass(1100);
  deepStrictEqual(changesOf(it), ["acquired", "expired", "acquired", "holder"]);
  strictEqual(it.starts.length, 1);
});

Deno.test("a bid that Papaya carries out after we gave it up is not left to expire", async () => {
  using it = oneMachine();
  const { leases } = it.papaya;
  const { id, subject } = it.papaya.events.assign();
  const peer = [it.papaya.connect({ name: "peer" }), subject, `peer-e${id}-l-00000000`];
  leases.reserve(...peer);
  it.papaya.faults.add({ route: "/reserve", status: 504, times: 1 });
  await it.pass(30);
  leases.release(...peer);
  await it.pass(5);
  leases.reserve(
    it.machine.connection,
    subject,
    it.papaya.requestsTo("/reserve")[0].body.session_id,
  );
  await it.pass(5);
  deepStrictEqual([changesOf(it), it.starts], [["acquired", "holder", "acquired", "holder"], []]);
});

Deno.test("a lease is still renewed after the clock is set back", async () => {
  using it = oneMachine(untilStopped);
  it.papaya.events.assign();
  await it.pass(10);
  it.machine.skewMs -= HOUR * 1000;
  await it.pass(1000);
  it.papaya.leases.expireDue();
  deepStrictEqual(changesOf(it), ["acquired", "renewed", "renewed", "renewed"]);
});

for (const stopped of [false, true]) {
  const when = stopped ? "between two listeners" : "under a listener";
  Deno.test(`no wait grows when the clock is set back ${when}`, async () => {
    let limited = true;
    using it = oneMachine(() => limited ? LIMITED : DONE);
    for (let count = 0; count < 35; count++) it.papaya.events.comment({ subject: "work_item:1" });
    await it.pass(5);
    if (stopped) it.machine.end(it.machine.process);
    it.machine.skewMs -= 24 * HOUR * 1000;
    limited = false;
    await it.pass(HOUR + 200);
    strictEqual(it.machine.ledger.queue.size(), 0);
  });
}

Deno.test("a job's limits count the time that it had, whatever the clock does", async () => {
  for (const [limit, outcome] of [["runMs", "failed"], ["stallAfterMs", "stalled"]]) {
    for (const jumpMs of [400_000, -400_000]) {
      using it = oneMachine(untilStopped, { limits: { [limit]: 120_000 } });
      it.papaya.events.assign();
      await it.pass(10);
      it.machine.skewMs += jumpMs;
      await it.pass(100);
      deepStrictEqual(outcomesOf(it), [null]);
      await it.pass(30);
      deepStrictEqual(outcomesOf(it), [outcome]);
    }
  }
});

Deno.test("an event that only looks like an outage stops pausing the others", async () => {
  using it = oneMachine(({ id }) => id === 1 ? LIMITED : DONE);
  it.papaya.events.assignMany(2);
  for (let hour = 0; hour < 13; hour++) {
    await it.pass(HOUR - 1);
    const { id } = it.papaya.events.mention();
    await it.pass(1);
    ok(it.starts.some((start) => start.id === id), `the mention in hour ${hour} had to wait`);
  }
  await it.pass(3 * HOUR);
  strictEqual(it.machine.ledger.queue.size(), 0);
});

Deno.test("a usage limit that comes back for hours costs no event", async () => {
  let allowed = [];
  using it = oneMachine(({ id }) => allowed.includes(id) ? DONE : LIMITED);
  it.papaya.events.assignMany(2);
  await it.pass(5);
  allowed = [2];
  await it.pass(5 * HOUR);
  deepStrictEqual(it.machine.ledger.queue.list(9).map(({ id }) => id), [1]);
});

Deno.test("nothing is given up while every run fails", async () => {
  let result = FAILED;
  using it = oneMachine(() => result);
  it.papaya.events.assignMany(3);
  await it.pass(5.5 * HOUR);
  strictEqual(it.machine.ledger.queue.size(), 3);
  result = DONE;
  for (const { subject } of it.papaya.events.all().slice(0, 3)) {
    it.papaya.events.comment({ subject });
  }
  await it.pass(HOUR / 3);
  deepStrictEqual(outcomesOf(it).slice(0, 3), ["succeeded", "succeeded", "succeeded"]);
});

Deno.test("bids that are all refused pause the listener", async () => {
  using it = oneMachine();
  const fault = it.papaya.faults.add({ route: "/reserve", status: 403 });
  it.papaya.events.assignMany(50);
  await it.pass(20);
  strictEqual(fault.hits, 3);
  fault.remove();
  await it.pass(60);
  strictEqual(it.starts.length, 50);
});

Deno.test("a pause stays on record when an earlier job succeeds during it", async () => {
  const slow = Promise.withResolvers();
  using it = oneMachine(({ id }) => id === 1 ? slow.promise : LIMITED);
  it.machine.slots.work = 2;
  it.papaya.events.assignMany(2);
  await it.pass(5);
  slow.resolve(DONE);
  await it.pass(5);
  deepStrictEqual([it.starts.length, it.machine.ledger.fact("pause")?.reason], [
    2,
    "a usage limit",
  ]);
});

Deno.test("a job that finishes when the ledger cannot be written is not repeated", async () => {
  using it = oneMachine(() => {
    if (it.starts.length === 1) it.machine.ledger.run("PRAGMA query_only = ON");
    return DONE;
  });
  it.papaya.events.assign();
  await rejects(it.pass(20), { name: "UserError", message: /ledger .* readonly/ });
  deepStrictEqual(changesOf(it), ["acquired", "holder"]);
  it.machine.ledger.run("PRAGMA query_only = OFF");
  it.machine.end(it.machine.process);
  await it.pass(200);
  deepStrictEqual([it.starts.length, it.machine.ledger.queue.size()], [1, 0]);
});

Deno.test("comments bring a failed event's next try forward, but not its end", async () => {
  using it = oneMachine(() => FAILED);
  const { id, subject } = it.papaya.events.assign();
  for (let count = 0; count < 10; count++) {
    await it.pass(2);
    it.papaya.events.comment({ subject });
  }
  await it.pass(2);
  deepStrictEqual(it.starts.map((start) => start.id), Array(11).fill(id));
});

const interruptions = [
  ["a restart", ({ machine }) => machine.process.scheduler.stop(), 2],
  ["a crash", ({ machine }) => machine.end(machine.process), 2],
  ["an outage", ({ machine, time }) => machine.cutOffUntil = time.now + 900_000, 2],
  ["a night's sleep", ({ machine }) => machine.sleep(3 * HOUR * 1000), 1],
];
for (const [interruption, interrupt, starts] of interruptions) {
  const fate = starts === 2 ? "runs again" : "has gone stale";
  Deno.test(`a message whose long job is cut short by ${interruption} ${fate}`, async () => {
    using it = oneMachine(untilStopped, { limits: { pollMs: 20_000 } });
    it.papaya.events.dm();
    await it.pass(HOUR / 2);
    interrupt(it);
    await it.pass(3 * HOUR + 100);
    strictEqual(it.starts.length, starts);
  });
}

Deno.test("a lease too short to start a job under is not asked for in a tight loop", async () => {
  using it = oneMachine();
  const { reserve } = it.papaya.leases;
  it.papaya.leases.reserve = (connection, subject, session) =>
    reserve.call(it.papaya.leases, connection, subject, session, 0.001);
  it.papaya.events.assign();
  await it.pass(20);
  const bids = it.papaya.requestsTo("/reserve").length;
  ok(bids > 1 && bids <= 40, `${bids} bids`);
  deepStrictEqual(it.starts, []);
});

Deno.test("work that waits for a slot is reserved at 8 minutes, three for each slot", async () => {
  using it = oneMachine(untilStopped, ROUTED);
  const subjects = it.papaya.events.assignMany(5).map(({ subject }) => subject);
  await it.pass(8 * 60 - 10);
  deepStrictEqual(leased(it), subjects.slice(0, 1));
  await it.pass(20);
  deepStrictEqual(leased(it).sort(), subjects.slice(0, 4).sort());
  await it.pass(20 * 60);
  deepStrictEqual([takeovers(it), it.starts.length], [[`takeover ${subjects[4]}`], 1]);
});

Deno.test("a usage limit gives nothing away that came before it, and takes the machine off call", async () => {
  let result = LIMITED;
  using it = oneMachine(() => result, ROUTED);
  it.papaya.events.assignMany(2);
  await it.pass(HOUR);
  await it.pass((it.machine.process.scheduler.breaker.until - it.time.now) / 1000 + 120);
  deepStrictEqual([takeovers(it), leased(it).length], [[], 2]);
  const late = it.papaya.events.assign();
  result = DONE;
  await it.pass(HOUR);
  deepStrictEqual(takeovers(it), [`takeover ${late.subject}`]);
  deepStrictEqual(it.starts.slice(-2).map(({ id }) => id).sort(), [1, 2]);
  ok(it.papaya.routing.isOnCall(it.machine.connection));
});

Deno.test("work that has not got anywhere is told of at 30 minutes, and handed back at 6 hours", async () => {
  const held = [];
  const emit = ({ type, heldMs, why, handedBack }) =>
    type === "held" && held.push([Math.floor(heldMs / 60_000), why, handedBack]);
  using it = oneMachine(() => LIMITED, { ...ROUTED, emit });
  it.papaya.events.assign();
  await it.pass(6 * HOUR - 60);
  deepStrictEqual([held, takeovers(it)], [[[30, "failing", false]], []]);
  await it.pass(120);
  deepStrictEqual(held.slice(1), [[360, "failing", true]]);
  deepStrictEqual([changesOf(it).at(-1), it.papaya.leases.holds.size], ["declined", 0]);
  strictEqual(it.machine.ledger.queue.size(), 0);
});

Deno.test("a message is not stale for the time that it waited behind our own run", async () => {
  using it = oneMachine(
    ({ id }) => id === 1 ? new Promise((done) => it.time.after(1_200_000, () => done(DONE))) : DONE,
  );
  const { subject } = it.papaya.events.dm();
  await it.pass(60);
  const second = it.papaya.events.dm({ subject });
  await it.pass(1200);
  deepStrictEqual(it.starts.map(({ id }) => id), [1, second.id]);
});

Deno.test("a message is answered in a lane of its own while a long job runs", async () => {
  using it = oneMachine((event, signal) => event.id === 1 ? untilStopped(event, signal) : DONE);
  it.machine.slots.message = 1;
  it.papaya.events.assignMany(2);
  await it.pass(60);
  const { id } = it.papaya.events.mention();
  await it.pass(1);
  deepStrictEqual(it.starts.map((start) => start.id), [1, id]);
});

Deno.test("an item that the hosted agent covered while we were away is reclaimed", async () => {
  using it = oneMachine(untilStopped, ROUTED);
  const { subject } = it.papaya.events.assign();
  await it.pass(10);
  it.machine.process.scheduler.stop();
  await it.pass(1);
  it.machine.cutOffUntil = it.time.now + 600_000;
  await it.pass(300);
  it.papaya.events.comment({ subject });
  await it.pass(400);
  deepStrictEqual([takeovers(it), it.starts.map(({ id }) => id)], [[`cover ${subject}`], [1, 1]]);
});

Deno.test("a paused listener leaves dispatched jobs in Papaya's queue", async () => {
  using it = oneMachine(() => LIMITED);
  it.papaya.events.assign();
  await it.pass(5);
  const jobs = Array.from({ length: 5 }, () => it.papaya.jobs.queue());
  await it.pass(20);
  deepStrictEqual(jobs.map(({ status }) => status), Array(5).fill("queued"));
});

Deno.test("with no playbook yet, events wait and the machine is not on call", async () => {
  let playbook = null;
  const policy = {
    recipient: { agentId: "a", workspaceId: "w" },
    allowFrom: [],
    playbook: () =>
      playbook
        ? Promise.resolve(playbook)
        : Promise.reject(new ApiError("Down.", {}, { hint: "" })),
  };
  using it = oneMachine(undefined, { policy });
  Object.assign(policy.recipient, {
    agentId: it.papaya.agent.id,
    workspaceId: it.papaya.workspace.id,
  });
  it.papaya.events.assign();
  const { id } = it.papaya.events.comment();
  await it.pass(100);
  deepStrictEqual([it.starts, it.papaya.requestsTo("/events")], [[], []]);
  playbook = { "work_item.assigned": { action: "ignore" } };
  await it.pass(60);
  deepStrictEqual(it.starts.map((start) => start.id), [id]);
});
