import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { isWindows } from "../src/lib/platform.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { homeVariables, Machine, until } from "../tools/machine.ts";
import { isAlive, listening } from "./support/listening.ts";
import { has, needs } from "./support/needs.ts";

/** A harness whose children ignore SIGTERM, hold its pipes, and sit in a session of their own. */
const STUBBORN_TREE = `
  [ -e "$OUT/second" ] && exit 0
  sh -c 'trap "" TERM; echo $$ >> "$OUT/pids"; exec sleep 600' &
  perl -e 'setpgrp; exec @ARGV' sh -c 'echo $$ >> "$OUT/pids"; exec sleep 600' &
  echo $$ >> "$OUT/pids"; wait`;

const treeOf = (it) => until(() => it.lines("pids").length === 3 && it.lines("pids"));
const changes = (endings) => endings.map(({ change }) => change);

needs("process groups").test(
  "after kill -9 the job's whole tree goes, and a restart resumes under the same lease",
  async () => {
    await using it = listening();
    it.harness(STUBBORN_TREE);
    const listener = await it.listen(["--poll-interval", "0.05"]);
    const { id } = it.papaya.events.assign();
    const tree = await treeOf(it);
    const pulls = it.papaya.requestsTo("/events").length;
    await until(() => it.papaya.requestsTo("/events").length > pulls + 8);
    ok((it.connection.acked ?? 0) < id);

    await listener.kill("SIGKILL");
    it.open("second");
    const restarted = it.once();
    await it.ended(1);
    deepStrictEqual(tree.filter(isAlive), []);
    match((await restarted).stderr, /taking up 1 lease/);
    deepStrictEqual(it.runs(), [id, id]);
    deepStrictEqual(changes(it.papaya.leases.history), ["acquired", "renewed", "holder"]);
    deepStrictEqual([...Deno.readDirSync(it.machine.env.TMPDIR)], []);
  },
);

needs("signals").test(
  "SIGTERM ends the job's whole tree before it releases, and the event waits",
  async () => {
    await using it = listening({ leaseTtlSeconds: 9 });
    it.harness(STUBBORN_TREE);
    const listener = await it.listen();
    const { id } = it.papaya.events.assign();
    const tree = await treeOf(it);
    const stopped = listener.kill();
    deepStrictEqual(changes(await it.ended(1)), ["holder"]);
    deepStrictEqual(tree.filter(isAlive), []);
    strictEqual((await stopped).code, 0);
    it.open("second");
    await it.once();
    deepStrictEqual(it.runs(), [id, id]);
  },
);

needs("signals").test(
  "the first Ctrl-C finishes running jobs, and the second stops them",
  async () => {
    await using it = listening();
    it.job(`await gate(env.PAPAYA_JOB_ID)`);
    it.papaya.events.assignMany(3);
    const listener = await it.listen(["--max-concurrent", "2"]);
    await it.ran(2);
    listener.kill("SIGINT");
    await listener.shows(/finishing the running jobs/);
    it.open("event-1");
    await it.ended(1);
    strictEqual((await listener.kill("SIGINT")).code, 0);
    deepStrictEqual(changes(it.endings()), ["holder", "holder"]);
    strictEqual(it.runs().length, 2);
    match(listener.stderr, /2 events will wait/);
  },
);

Deno.test("what a finished job left running is stopped before the release", async () => {
  await using it = listening();
  it.job(`write("pids", sleeper())`);
  it.papaya.events.assign();
  await it.once();
  deepStrictEqual(it.lines("pids").map(isAlive), [false]);
  deepStrictEqual(changes(it.endings()), ["holder"]);
});

Deno.test("a comment that arrives during a run follows it, and holds nothing else up", async () => {
  await using it = listening();
  const { events } = it.papaya;
  it.job(`if (env.PAPAYA_JOB_ID === "event-1") await gate("first")`);
  await it.listen(["--max-concurrent", "2"]);
  const { id, subject } = events.assign();
  await it.ran(1);
  const comment = events.comment({ subject });
  for (let count = 0; count < 450; count++) events.append({ kind: "noise" });
  const other = events.assign();
  await it.ended(1);
  it.open("first");
  await it.ended(3);
  deepStrictEqual(it.runs(), [id, other.id, comment.id]);
  await it.acked();
});

Deno.test("instructions have slots of their own", async () => {
  await using it = listening();
  it.job(`await gate("never")`);
  it.papaya.events.assignMany(2);
  for (let count = 0; count < 3; count++) it.papaya.events.instruct();
  const listener = await it.listen();
  await it.ran(3);
  await listener.kill();
  deepStrictEqual(it.runs().sort(), [1, 3, 4]);
});

Deno.test("a lease is renewed while the job runs", async () => {
  await using it = listening({ leaseTtlSeconds: 9 });
  it.job(`await gate("done")`);
  const listener = await it.listen();
  it.papaya.events.assign();
  await until(
    () => changes(it.papaya.leases.history).includes("renewed"),
    () => `a renewal:\n${listener.stderr}`,
  );
  it.open("done");
  strictEqual((await it.ended(1))[0].change, "holder");
});

Deno.test("a person's release stops the job at once, and a reassignment runs after it", async () => {
  await using it = listening();
  const { papaya } = it;
  it.job(`if (env.PAPAYA_JOB_ID !== "event-1") exit(0);
    Deno.addSignalListener("SIGTERM", () => { write("signal", "TERM"); exit(0); });
    write("ready"); await gate("never")`);
  const listener = await it.listen();
  const { subject } = papaya.events.assign();
  await until(() => Deno.readDirSync(it.machine.root).some(({ name }) => name === "ready"));
  papaya.events.comment({ subject });
  papaya.leases.end(subject, "human");
  const again = papaya.events.assign({ subject });
  deepStrictEqual(changes(await it.ended(2)), ["human", "holder"]);
  deepStrictEqual([it.runs(), it.lines("signal")], [[1, again.id], has("signals") ? ["TERM"] : []]);
  strictEqual(papaya.requestsTo("/release").length, 1);
  await listener.shows(/cancelled .*a person took it away/);
});

Deno.test("a renewal that takes a subject back gives it up again", async () => {
  await using it = listening({ leaseTtlSeconds: 3 });
  const { papaya } = it;
  it.job(`await gate("never")`);
  await it.listen();
  const { subject } = papaya.events.assign();
  await it.ran(1);
  papaya.doorbell.muted = true;
  papaya.leases.end(subject, "human");
  await it.ended(2);
  await until(() => it.connection.acked > 0);
  deepStrictEqual([it.runs(), papaya.leases.active()], [[1], []]);
});

Deno.test("in an outage a job stops before its lease ends, and runs again afterwards", async () => {
  await using it = listening({ leaseTtlSeconds: 6 });
  const { papaya } = it;
  it.job(`write("pid", Deno.pid); await gate("second")`);
  const listener = await it.listen();
  const { subject } = papaya.events.assign();
  const [pid] = await until(() => it.lines("pid").length && it.lines("pid"));
  papaya.faults.add({ status: 503 });
  await until(() => !isAlive(pid));
  ok(papaya.leases.on(subject));
  await listener.shows(/interrupted .*lease was lost/);
  it.open("second");
  papaya.faults.clear();
  await until(() => changes(it.endings()).includes("holder"));
  deepStrictEqual(it.runs(), [1, 1]);
});

Deno.test("a lost race is bid for again after a restart, unless the holder finished", async () => {
  await using it = listening({ routing: false });
  const { papaya } = it;
  const peer = papaya.connect({ name: "build-box" });
  const events = papaya.events.assignMany(4);
  for (const { subject } of events) papaya.leases.reserve(peer, subject, "box-l-0a1b2c3d");
  const later = papaya.events.comment({ subject: events[3].subject });
  match((await it.once()).stderr, /event=1 held by build-box/);
  strictEqual(it.connection.acked, later.id - 1);

  ["expired", "declined", "human", "holder"]
    .forEach((ending, index) => papaya.leases.end(events[index].subject, ending));
  const { stderr } = await it.once();
  match(
    stderr,
    new RegExp(`^\\[listen\\] event=1 re-bid on ${events[0].subject} after expired$`, "m"),
  );
  deepStrictEqual(it.runs(), [1, 2, later.id]);
});

Deno.test("a refusal that is no race is a quiet skip", async () => {
  await using it = listening();
  const { subject } = it.papaya.events.assign();
  it.papaya.leases.refusals.set(subject, "hosted_running");
  match((await it.once()).stderr, /event=1 skipped \(handled in papaya\)/);
  it.papaya.leases.refusals.clear();
  it.papaya.events.append({ kind: "subject.released", subject, payload: { reason: "expired" } });
  await it.once();
  deepStrictEqual(it.runs(), []);
});

// A job costs far more under Wine.
const SUBJECTS = isWindows ? 30 : 200;

Deno.test(`two listeners over ${SUBJECTS} subjects run each exactly once`, async () => {
  await using it = listening();
  const { papaya } = it;
  await using other = new Machine({ ...it.machine.env, ...homeVariables(it.path("other home")) });
  writeConnectedHome(it.path("other home/.papaya-agent"), papaya, papaya.connect());
  const first = await it.listen(["--max-concurrent", "2"]);
  const second = other.start(["listen", "--run", "harness", "--max-concurrent", "2"]);
  await until(() => papaya.doorbell.ears.size === 2);
  const events = papaya.events.assignMany(SUBJECTS);
  const acked = () =>
    papaya.directory.connections.every(({ acked }) => acked === papaya.events.head);
  await until(acked, () => `both to finish:\n${first.stderr}\n${second.stderr}`, 90_000);
  await until(() => papaya.leases.active().length === 0);
  deepStrictEqual(it.runs().sort((a, b) => a - b), events.map(({ id }) => id));
  const finishers = it.endings().filter(({ change }) => change === "holder");
  strictEqual(new Set(finishers.map(({ connection }) => connection)).size, 2);
});

Deno.test("a second listener on one connection is refused", async () => {
  await using it = listening();
  await it.listen();
  const { code, stderr } = await it.once();
  strictEqual(code, 1);
  match(stderr, /already running/);
});

needs("signals").test(
  "a listener that is suspended past its lease does not leave its job running",
  async () => {
    await using it = listening({ leaseTtlSeconds: 6 });
    it.job(`write("pid", Deno.pid); await gate("second")`);
    const listener = await it.listen();
    const { subject } = it.papaya.events.assign();
    await until(() => it.papaya.leases.history.some(({ change }) => change === "renewed"));
    const [pid] = it.lines("pid");
    ok(isAlive(pid));
    listener.kill("SIGSTOP");
    await until(() => !isAlive(pid));
    ok(it.papaya.leases.on(subject), "the lease ended before the job did");
    listener.kill("SIGCONT");
    await listener.shows(/interrupted .*lease was lost/);
  },
);
