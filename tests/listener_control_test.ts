/** Steering and the terminal's requests against waits, outages and crashes, on simulated time. */

import { deepStrictEqual, match, strictEqual } from "node:assert";
import { tryLock } from "../src/lib/lock.ts";
import {
  changesOf,
  DONE,
  HOUR,
  leased,
  LIMITED,
  oneMachine,
  outcomesOf,
  ROUTED,
  takeovers,
  untilStopped,
} from "./simulation/one_machine.ts";

const BROKEN = { cause: { kind: "final_fault", fault: "failed" }, exitCode: 1 };
const STEERABLE = { ...ROUTED, takesMessages: true };
const startsOf = ({ starts }) => starts.map(({ id }) => id);
const ask = ({ machine }, action, { id }) => machine.ask({ do: action, jobId: `event-${id}` });
const crash = ({ machine }) => machine.end(machine.process);
const comments = ({ papaya }, { subject }) =>
  papaya.seen.on(subject).filter((line) => line.startsWith("comment"));

/** `jobs open`, until the result is disposed of. */
function open({ machine }, { id, subject }) {
  const lockPath = Deno.makeTempFileSync();
  const stack = new DisposableStack();
  stack.defer(() => Deno.removeSync(lockPath));
  stack.use(tryLock(lockPath));
  const answer = machine.ask({ do: "open", jobId: `event-${id}`, subject, lockPath });
  return Object.assign(stack, { answer });
}

/** The first event's job takes five minutes, and any other is done at once. */
function busyForFiveMinutes() {
  const it = oneMachine(
    ({ id }) => id === 1 ? new Promise((done) => it.time.after(300_000, () => done(DONE))) : DONE,
    ROUTED,
  );
  return it;
}

Deno.test("a follow-up reaches the running job once, and the instruction has one result", async () => {
  const ended = Promise.withResolvers();
  using it = oneMachine(() => ended.promise, STEERABLE);
  const { id, subject } = it.papaya.events.instruct();
  await it.pass(5);
  it.papaya.instructions.followUp(subject, "And the docs");
  await it.pass(60);
  ended.resolve(DONE);
  await it.pass(60);
  deepStrictEqual([startsOf(it), it.messages.length], [[id], 1]);
  match(it.messages[0], /^> And the docs$/m);
  strictEqual(it.papaya.instructions.on(subject).status, "done");
});

Deno.test("a follow-up that cannot be read at the end of a run is waited for", async () => {
  const ended = Promise.withResolvers();
  using it = oneMachine(() => ended.promise, STEERABLE);
  const { id, subject } = it.papaya.events.instruct();
  await it.pass(5);
  const outage = it.papaya.faults.add({ route: "/follow-ups", status: 503 });
  it.papaya.instructions.followUp(subject, "And the docs");
  ended.resolve(DONE);
  await it.pass(120);
  outage.remove();
  await it.pass(120);
  deepStrictEqual([startsOf(it), it.messages.length], [[id, id], 1]);
  strictEqual(it.papaya.instructions.on(subject).status, "done");
});

Deno.test("a follow-up that came while the instruction waited is in its first prompt", async () => {
  using it = oneMachine(undefined, ROUTED);
  it.machine.setPaused(true);
  const { id, subject } = it.papaya.events.instruct();
  it.papaya.settings.routing = false;
  it.papaya.instructions.followUp(subject, "And the docs");
  await it.pass(60);
  it.machine.setPaused(false);
  await it.pass(60);
  deepStrictEqual([startsOf(it), it.messages.length], [[id], 1]);
});

for (
  const [how, cancel] of [
    ["ends", ({ instructions }, subject) => instructions.cancel(subject)],
    ["leaves", ({ instructions }, subject) => instructions.on(subject).status = "cancelled"],
  ]
) {
  Deno.test(`an instruction's job stops for good at a cancel that ${how} its lease`, async () => {
    using it = oneMachine(untilStopped, ROUTED);
    await it.pass(1);
    const { subject } = it.papaya.events.instruct();
    await it.pass(5);
    cancel(it.papaya, subject);
    await it.pass(HOUR);
    deepStrictEqual([outcomesOf(it), leased(it)], [["cancelled"], []]);
    deepStrictEqual(it.papaya.seen.all.filter(({ what }) => what !== "milestone"), []);
  });
}

for (
  const [kind, owners, outcome] of [
    ["assign", ["us", "ana"], "cancelled"],
    ["assign", ["us", null], "cancelled"],
    ["comment", ["us", "ana"], "cancelled"],
    ["comment", ["ana", "ana"], null],
    ["comment", [null, "us"], null],
  ]
) {
  const fate = outcome ? "stops" : "goes on";
  Deno.test(`a job on an item (${kind}) ${fate} if its owners are ${JSON.stringify(owners)}`, async () => {
    using it = oneMachine(untilStopped);
    const [before, after] = owners.map((owner) => owner === "us" ? it.papaya.agent.id : owner);
    const { subject } = it.papaya.events[kind]({ record: { owner_id: before } });
    await it.pass(5);
    it.papaya.items.find(subject).record.owner_id = after;
    await it.pass(130);
    deepStrictEqual(outcomesOf(it), [outcome]);
  });
}

Deno.test("an item that was reassigned while it waited is not started, or touched", async () => {
  using it = busyForFiveMinutes();
  await it.pass(1);
  const [first, { subject }] = it.papaya.events.assignMany(2);
  await it.pass(60);
  it.papaya.items.find(subject).record.owner_id = "ana";
  await it.pass(HOUR);
  deepStrictEqual([startsOf(it), it.papaya.seen.on(subject), leased(it)], [[first.id], [], []]);
});

Deno.test("an item that was closed during a restart is not said to be someone else's", async () => {
  using it = oneMachine(untilStopped, ROUTED);
  const event = it.papaya.events.assign();
  await it.pass(5);
  it.papaya.items.find(event.subject).record.status = "done";
  it.machine.process.scheduler.stop();
  await it.pass(300);
  deepStrictEqual([comments(it, event), it.machine.ledger.queue.size()], [[], 0]);
});

Deno.test("a comment that is cancelled while an earlier one is judged does not end the listener", async () => {
  let judged = Promise.resolve();
  using it = oneMachine(untilStopped, STEERABLE);
  const { sabotage } = it.machine.world;
  it.machine.world.sabotage = (deps) => {
    sabotage(deps);
    deps.policy.filter = ({ id }) => deps.ledger.queue.entry(id) && judged;
  };
  const { subject } = it.papaya.events.assign();
  await it.pass(5);
  const slow = Promise.withResolvers();
  judged = slow.promise;
  const dropped = ["one", "two", "three"].map((text) =>
    it.papaya.events.comment({ subject, text })
  );
  await it.pass(5);
  for (const event of dropped.slice(0, 2)) ask(it, "cancel", event);
  await it.pass(5);
  slow.resolve();
  await it.pass(5);
  deepStrictEqual(it.messages.map((text) => text.split("> ")[1]), ["three"]);
});

Deno.test("a waiting item that is cancelled does not go to the hosted agent", async () => {
  using it = busyForFiveMinutes();
  await it.pass(1);
  const [first, second] = it.papaya.events.assignMany(2);
  await it.pass(5);
  const answer = ask(it, "cancel", second);
  await it.pass(HOUR);
  deepStrictEqual([answer(), startsOf(it), takeovers(it), leased(it)], [
    "done",
    [first.id],
    [],
    [],
  ]);
  match(comments(it, second).join(), /cancelled/);
});

Deno.test("a waiting instruction that is cancelled gets its result, and cannot be retried", async () => {
  using it = busyForFiveMinutes();
  await it.pass(1);
  it.papaya.events.instruct();
  const second = it.papaya.events.instruct();
  await it.pass(5);
  ask(it, "cancel", second);
  await it.pass(5);
  strictEqual(it.papaya.instructions.on(second.subject).status, "failed");
  const answer = ask(it, "retry", second);
  await it.pass(5);
  strictEqual(answer(), "too_late");
});

Deno.test("cancelling what a peer is working on says nothing on its item", async () => {
  using it = oneMachine();
  const event = it.papaya.events.assign();
  it.papaya.leases.reserve(it.papaya.connect({ name: "peer" }), event.subject, "peer-l-00000000");
  await it.pass(5);
  const answer = ask(it, "cancel", event);
  await it.pass(HOUR);
  deepStrictEqual([answer(), it.starts, it.papaya.seen.on(event.subject)], ["done", [], []]);
});

Deno.test("a cancel in an outage says nothing on what a peer has finished meanwhile", async () => {
  using it = oneMachine();
  it.machine.setPaused(true);
  const event = it.papaya.events.assign();
  await it.pass(5);
  it.machine.cutOffUntil = it.time.now + 120_000;
  const lease = [
    it.papaya.connect({ name: "peer" }),
    event.subject,
    `peer-e${event.id}-l-00000000`,
  ];
  it.papaya.leases.reserve(...lease);
  it.papaya.leases.release(...lease);
  const answer = ask(it, "cancel", event);
  await it.pass(600);
  deepStrictEqual([answer(), it.papaya.seen.on(event.subject)], ["done", []]);
});

Deno.test("a cancel in an outage is told, and keeps the work from others, once Papaya answers", async () => {
  using it = busyForFiveMinutes();
  await it.pass(1);
  const [first, second] = it.papaya.events.assignMany(2);
  await it.pass(5);
  it.machine.cutOffUntil = it.time.now + 60_000;
  const answer = ask(it, "cancel", second);
  await it.pass(1);
  strictEqual(answer(), "done");
  await it.pass(HOUR);
  deepStrictEqual([startsOf(it), takeovers(it), comments(it, second).length], [[first.id], [], 1]);
});

Deno.test("a cancel outlasts a crash that comes before the job has stopped", async () => {
  using it = oneMachine(() => new Promise(() => {}), ROUTED);
  const event = it.papaya.events.assign();
  await it.pass(5);
  ask(it, "cancel", event);
  await it.pass(1);
  crash(it);
  await it.pass(HOUR);
  deepStrictEqual([startsOf(it), takeovers(it), leased(it)], [[event.id], [], []]);
  strictEqual(comments(it, event).length, 1);
});

Deno.test("a cancel and a retry that wait for a listener give nothing away", async () => {
  using it = oneMachine(untilStopped, ROUTED);
  const event = it.papaya.events.assign();
  await it.pass(5);
  crash(it);
  ask(it, "cancel", event);
  ask(it, "retry", event);
  await it.pass(300);
  deepStrictEqual([startsOf(it), takeovers(it)], [[event.id, event.id], []]);
});

Deno.test("a failed job that is opened and then retried gives nothing away", async () => {
  let result = BROKEN;
  using it = oneMachine(() => result, ROUTED);
  const event = it.papaya.events.assign();
  await it.pass(5);
  result = DONE;
  {
    using _opened = open(it, event);
    await it.pass(5);
    ask(it, "retry", event);
    await it.pass(5);
    strictEqual(it.starts.length, 1);
  }
  await it.pass(60);
  deepStrictEqual([outcomesOf(it), takeovers(it)], [["succeeded", "failed"], []]);
});

for (const [state, outcome, starts] of [["running", untilStopped, 2], ["ended", () => DONE, 1]]) {
  Deno.test(`an opened job that was ${state} stays the person's through a crash`, async () => {
    using it = oneMachine(outcome, ROUTED);
    const event = it.papaya.events.assign();
    await it.pass(5);
    {
      using _opened = open(it, event);
      await it.pass(5);
      crash(it);
      await it.pass(HOUR / 2);
      deepStrictEqual([it.starts.length, leased(it)], [1, [event.subject]]);
    }
    await it.pass(5);
    deepStrictEqual([it.starts.length, takeovers(it)], [starts, []]);
    strictEqual(changesOf(it).includes("expired"), false);
  });
}

Deno.test("no job starts under a person who opened it while its bid was on its way", async () => {
  using it = oneMachine(untilStopped);
  const fault = it.papaya.faults.add({ route: "/reserve", hang: true });
  const event = it.papaya.events.assign();
  await it.pass(1);
  using opened = open(it, event);
  await it.pass(1);
  fault.remove();
  await it.pass(5);
  deepStrictEqual([opened.answer(), it.starts], ["done", []]);
});

Deno.test("work that waits through a pause is said to wait for that", async () => {
  using it = oneMachine(() => LIMITED, ROUTED);
  const event = it.papaya.events.assign();
  await it.pass(5);
  it.machine.setPaused(true);
  await it.pass(HOUR);
  deepStrictEqual(comments(it, event), [
    "comment: This is waiting because the machine has been paused. I will go on when I can.",
  ]);
});

Deno.test("a held event that is damaged is not read again in a tight loop", async () => {
  using it = oneMachine(untilStopped);
  it.papaya.events.assign();
  await it.pass(5);
  it.machine.setPaused(true);
  crash(it);
  it.machine.ledger.run("UPDATE envelopes SET json = '{'");
  const { fetch } = it.machine;
  let reads = 0;
  it.machine.fetch = (url, ...rest) =>
    /since=0\b/.test(url) && ++reads
      ? new Promise((answer) => it.time.after(20, () => answer(new Response("", { status: 500 }))))
      : fetch.call(it.machine, url, ...rest);
  await it.pass(120);
  deepStrictEqual([reads < 10, leased(it).length], [true, 1]);
});
