import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { jobsNamed } from "../src/listener/control/find.ts";
import { isWithdrawn } from "../src/listener/sources/events/steering.ts";
import { until } from "../tools/machine.ts";
import { isAlive, listening } from "./support/listening.ts";

const WAITS = `write("pid", Deno.pid); await gate("go")`;
const changes = (it) => it.endings().map(({ change }) => change);
const keyOf = (event) => event.payload.work_item.short_id;
const outcomes = async ({ machine }) =>
  (await machine.run(["jobs", "--json"])).stdout.trim().split("\n").map((line) =>
    JSON.parse(line).outcome
  );

Deno.test("jobs cancel stops a running job for good and says so, and jobs retry runs it again", async () => {
  await using it = listening();
  const { machine, papaya } = it;
  it.job(WAITS);
  await it.listen();
  const event = papaya.events.assign();
  const [pid] = await until(() => it.read("pid") && it.lines("pid"));
  const cancelled = await machine.run(["jobs", "cancel", keyOf(event).toLowerCase()]);
  deepStrictEqual([cancelled.stdout, isAlive(pid)], [
    "Cancelled ACME-1. Its work is kept.\n",
    false,
  ]);
  await it.ended(1);
  await until(() => papaya.seen.on(event.subject).some((line) => /^comment: .*cancel/i.test(line)));
  deepStrictEqual([changes(it), await outcomes(it)], [["holder"], ["cancelled"]]);
  match((await machine.run(["jobs", "cancel", "ACME-1"])).stderr, /ACME-1 has already ended/);

  it.open("go");
  strictEqual((await machine.run(["jobs", "retry", "event-1"])).stdout, "ACME-1 will run again.\n");
  await it.ended(2);
  deepStrictEqual([it.runs(), await outcomes(it)], [[1, 1], ["succeeded", "cancelled"]]);
  match((await machine.run(["jobs", "retry", "1"])).stderr, /ACME-1 did not fail/);
});

Deno.test("a waiting job is cancelled too, also while no listener runs", async () => {
  await using it = listening();
  const { machine, papaya } = it;
  it.job(WAITS);
  const [, second, third] = papaya.events.assignMany(3);
  const listener = await it.listen();
  await it.ran(1);
  strictEqual((await machine.run(["jobs", "cancel", second.subject.slice(10, 22)])).code, 0);
  await listener.kill();
  match(
    (await machine.run(["jobs", "cancel", keyOf(third)])).stdout,
    /takes effect when one starts/,
  );
  it.open("go");
  await it.once();
  deepStrictEqual(it.runs(), [1, 1]);
  for (const { subject } of [second, third]) {
    match(papaya.seen.on(subject).join(), /comment: .*cancel/i);
  }
});

Deno.test("jobs cancel stops a dispatched job, whose result says so", async () => {
  await using it = listening();
  it.job(WAITS);
  const job = it.papaya.jobs.queue({ id: "nightly" });
  await it.listen();
  await until(() => it.read("pid"));
  strictEqual((await it.machine.run(["jobs", "cancel", "nightly"])).code, 0);
  match((await until(() => job.results[0])).error, /cancelled on this machine/);
});

Deno.test("jobs retry gives a job that waits for its next try that try now", async () => {
  await using it = listening();
  it.job(`exit(exists("fixed") ? 0 : 1)`);
  const listener = await it.listen();
  it.papaya.events.assign();
  await listener.shows(/tried again in 30s/);
  it.open("fixed");
  await it.machine.run(["jobs", "retry", "ACME-1"]);
  await listener.shows(/succeeded/);
});

Deno.test("a name that fits no job or several, and what a command cannot do, are plain errors", async () => {
  await using it = listening();
  const said = async (...args) => {
    const { code, stderr } = await it.machine.run(["jobs", ...args]);
    return `${code} ${stderr.split("\n")[0]}`;
  };
  it.job(WAITS);
  it.papaya.events.assignMany(2);
  await it.listen();
  await it.ran(1);
  deepStrictEqual([
    await said("cancel", "ACME-9"),
    await said("cancel", "work_item:"),
    await said("cancel"),
    await said("tell", "ACME-1"),
    await said("tell", "ACME-1", "Stop"),
    await said("tell", "ACME-2", "Stop"),
    await said("open", "ACME-1"),
    await said("retry", "ACME-1"),
  ], [
    '1 There is no job "ACME-9".',
    '1 "work_item:" fits 2 subjects.',
    "2 The job is missing.",
    "2 The text is missing.",
    "1 ACME-1 runs a command of your own, which takes no messages.",
    "1 ACME-2 is not running.",
    "1 ACME-1 has no conversation to open.",
    "1 ACME-1 is running.",
  ]);
});

Deno.test("a pause takes the machine off call, outlasts a restart, and ends with resume", async () => {
  await using it = listening();
  const { machine, papaya } = it;
  const first = await it.listen();
  match((await machine.run(["pause"])).stdout, /^@scout is now paused/);
  await first.shows(/paused: no work/);
  match((await machine.run(["status"])).stdout, /Paused: .*, until papaya-agent resume/);
  await first.kill();
  match((await it.once()).stderr, /has been paused\.\nRun papaya-agent resume/);

  const before = papaya.requestsTo("/events").length;
  const second = await it.listen();
  const { id } = papaya.events.assign();
  await until(async () =>
    JSON.parse((await machine.run(["status", "--json"])).stdout).connections[0].listener
      .waiting_count
  );
  const pullers = papaya.requestsTo("/events").slice(before).filter(({ route }) =>
    route.startsWith("GET")
  )
    .map(({ headers }) => headers["x-papaya-process-id"]);
  deepStrictEqual([[...new Set(pullers)], papaya.requestsTo("/reserve")], [["papaya-hub"], []]);

  match((await machine.run(["resume", "--agent", "scout"])).stdout, /^@scout is now taking work/);
  await second.shows(/succeeded/);
  deepStrictEqual(it.runs(), [id]);
});

Deno.test("resume also ends the pause that follows a fault", async () => {
  await using it = listening();
  const listener = await it.listen();
  Deno.removeSync(it.job());
  const { id } = it.papaya.events.assign();
  await listener.shows(/paused for/);
  it.job();
  match((await it.machine.run(["resume"])).stdout, /^@scout is now taking work/);
  await listener.shows(/succeeded/);
  deepStrictEqual(it.runs(), [id]);
  match((await it.machine.run(["resume"])).stdout, /^@scout is already taking work/);
});

Deno.test("--timeout stops a job and tells the person, and --max-cost needs a host that counts", async () => {
  await using it = listening();
  it.job(WAITS);
  const { subject } = it.papaya.events.assign();
  match((await it.once(["--timeout", "0.2"])).stderr, /failed after .*ran past its timeout/);
  match(it.papaya.seen.on(subject).join("\n"), /^comment: .*time/m);
  deepStrictEqual(changes(it), ["holder"]);
  for (const program of [["--run", "harness"], ["--harness", "codex"]]) {
    const { code, stderr } = await it.machine.run([
      "listen",
      "--once",
      "--max-cost",
      "2",
      ...program,
    ]);
    strictEqual(code, 2);
    match(stderr, /--max-cost cannot be kept/);
  }
});

Deno.test("a job stops when a person closes its item, but not when the agent does", async () => {
  await using it = listening();
  const { papaya } = it;
  it.job(WAITS);
  const listener = await it.listen();
  const { subject } = papaya.events.assign();
  const [pid] = await until(() => it.read("pid") && it.lines("pid"));
  papaya.items.find(subject).record.status = "done";
  const closed = { kind: "work_item.status_changed", subject, payload: { to: "done" } };
  papaya.events.append({ ...closed, actor: { type: "agent", id: papaya.agent.id } });
  const { id } = papaya.events.append({ kind: "noise" });
  await until(() => {
    papaya.doorbell.ring(papaya.agent, "papaya.events_available", {});
    return papaya.requestsTo("/events").some(({ query }) => query.since >= id);
  });
  ok(isAlive(pid));
  papaya.events.append(closed);
  await listener.shows(/cancelled .*closed, cancelled or reassigned/);
  await it.ended(1);
  deepStrictEqual([isAlive(pid), changes(it)], [false, ["holder"]]);
});

Deno.test("a follow-up that a command could not take runs after it, before the result", async () => {
  await using it = listening();
  const { papaya } = it;
  it.job(`appendLine("prompts", await stdin()); await gate("go"); print("answered")`);
  await it.listen();
  const { id, subject } = papaya.events.instruct();
  await it.ran(1);
  papaya.instructions.followUp(subject, "And the docs\ntoo");
  it.open("go");
  await it.ended(1);
  deepStrictEqual([it.runs(), it.read("prompts").match(/> And the docs\n> too/g).length], [
    [id, id],
    1,
  ]);
  strictEqual(papaya.seen.on(subject).filter((line) => line.startsWith("result")).length, 1);
});

const JOBS = [
  { jobId: "event-12", key: "ACME-8", subject: "work_item:12ab" },
  { jobId: "event-13", key: "ACME-88", subject: "work_item:12cd" },
  { jobId: "nightly", key: null, subject: "job:nightly" },
];
for (
  const [name, expected] of [
    ["12", ["event-12"]],
    ["acme-8", ["event-12"]],
    ["ACME", []],
    ["12C", ["event-13"]],
    ["work_item:12", ["event-12", "event-13"]],
    ["nightly", ["nightly"]],
    ["", []],
  ]
) {
  Deno.test(`jobsNamed() finds ${expected.join(" and ") || "nothing"} for "${name}"`, () => {
    deepStrictEqual(jobsNamed(JOBS, name).map(({ jobId }) => jobId), expected);
  });
}

for (
  const [item, closedByOther, expected] of [
    [{ status: "in_progress", owner_id: "us" }, true, false],
    [{ status: "in_progress", owner_id: "them" }, false, true],
    [{ status: "todo", owner_id: null }, false, true],
    [{ status: "done" }, false, false],
    [{ status: "Cancelled" }, true, true],
  ]
) {
  Deno.test(`isWithdrawn() is ${expected} for ${JSON.stringify(item)}, ${closedByOther}`, () => {
    strictEqual(isWithdrawn(item, "us", closedByOther), expected);
  });
}
