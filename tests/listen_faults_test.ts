import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { connectionsLockPath } from "../src/home/config.ts";
import { tryLock } from "../src/lib/lock.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { until } from "../tools/machine.ts";
import { isAlive, listening } from "./support/listening.ts";
import { needs } from "./support/needs.ts";

Deno.test("a revoked token stops the job and the listener, with status 1", async () => {
  await using it = listening();
  it.job(`write("pid", Deno.pid); await gate("never")`);
  const listener = await it.listen();
  it.papaya.events.assign();
  await until(() => it.read("pid"));
  it.papaya.directory.revoke(it.connection);
  const { code, stderr } = await listener.finished;
  strictEqual(code, 1);
  match(stderr, /Run papaya-agent connect\n$/);
  deepStrictEqual(it.lines("pid").map(isAlive), [false]);
});

Deno.test("a token that connect rotated is picked up, and never another harness's", async () => {
  await using it = listening();
  const { papaya, machine, connection } = it;
  const codex = papaya.connect();
  await it.listen();
  const connecting = tryLock(connectionsLockPath(machine.home));
  papaya.directory.rotate(connection);
  await until(() => papaya.doorbell.ears.size === 0);
  writeConnectedHome(machine.home, papaya, connection, { at: new Date() });
  writeConnectedHome(machine.home, papaya, codex, { harness: "codex", at: new Date() });
  connecting[Symbol.dispose]();
  papaya.events.assign();
  strictEqual((await it.ended(1))[0].connection, connection);
  strictEqual(
    papaya.requestsTo("/reserve").at(-1).headers["x-papaya-process-id"],
    "listener-default",
  );
});

Deno.test("errors and lost replies on every route only delay the work", async () => {
  await using it = listening();
  const { papaya } = it;
  for (const route of ["PATCH", "/context", /GET .*\/events$/, "/ack", "/release"]) {
    papaya.faults.add({ route, status: 503, times: 1 });
  }
  papaya.faults.add({ route: "/reserve", lose: "reply", times: 1 });
  papaya.events.assign();
  await it.listen();
  await until(() => it.endings().some(({ change }) => change === "holder"));
  await it.acked();
  deepStrictEqual(it.runs(), [1]);
});

Deno.test("pages that make no sense end the listener after three", async () => {
  await using it = listening();
  const fault = it.papaya.faults.add({ route: /GET .*\/events$/, status: 200, body: {} });
  const { code, stderr } = await (await it.listen()).finished;
  deepStrictEqual([code, fault.hits], [1, 3]);
  match(stderr, /Events cannot be read/);
});

Deno.test("a string of instant failures pauses the listener, and no event is lost", async () => {
  await using it = listening();
  const { papaya } = it;
  it.job(`if (!exists("fixed")) { warn("Usage limit reached"); exit(1); }`);
  papaya.events.assignMany(10);
  const paused = await it.once();
  strictEqual(paused.code, 1);
  match(paused.stderr, /paused for .*Usage limit reached[^]*10 events waiting/);
  deepStrictEqual([it.runs(), it.connection.acked ?? 0], [[1, 2, 3], 0]);
  deepStrictEqual(it.endings().map(({ change }) => change), ["holder", "holder", "holder"]);

  it.open("fixed");
  await it.once();
  deepStrictEqual(it.runs().slice(3), [4, 5, 6, 7, 8, 9, 10]);
  match((await it.machine.run(["status"])).stdout, /Waiting: 3 events/);
});

Deno.test("a command that can no longer start pauses the listener, which keeps the lease", async () => {
  await using it = listening();
  const listener = await it.listen();
  Deno.removeSync(it.job());
  it.papaya.events.assignMany(2);
  await listener.shows(/paused for/);
  deepStrictEqual([it.endings(), it.papaya.leases.active().length], [[], 1]);
  match((await it.machine.run(["status"])).stdout, /Paused: for .*harness[^]*Waiting: 2 events/);
  await listener.kill();
  it.job();
  await it.once();
  deepStrictEqual(it.runs().sort(), [1, 2]);
});

Deno.test("one poisonous event blocks no other", async () => {
  await using it = listening();
  it.job(`if (env.PAPAYA_JOB_ID === "event-1") exit(1)`);
  it.papaya.events.assignMany(3);
  it.papaya.events.assign({ subject: "work_item:\0", text: "\0\ud800" });
  const { code, stderr } = await it.once(["--run", it.jobWith("{prompt}", "{work_item_id}")]);
  deepStrictEqual([code, it.runs()], [0, [1, 2, 3, 4]]);
  match(stderr, /ACME-1 will be tried again in 30s/);
});

Deno.test("a pattern that backtracks without end is cut off", async () => {
  await using it = listening();
  it.papaya.events.assign({ text: `${"a".repeat(60)}!` });
  it.papaya.events.assign({ text: "aab" });
  const { stderr } = await it.once(["--match", '(a+)+b"']);
  match(stderr, /event=1 not mine .*took too long/);
  deepStrictEqual(it.runs(), [2]);
});

for (const kind of ["assign", "dm"]) {
  Deno.test(`a stalled job is stopped, and not given away (${kind})`, async () => {
    await using it = listening();
    it.job(`await gate("never")`);
    it.papaya.events[kind]();
    const env = { PAPAYA_STALL_AFTER: "0.2", PAPAYA_STALL_GRACE: "0.1" };
    match((await it.once([], { env })).stderr, /has been quiet[^]*stalled after/);
    deepStrictEqual(it.endings().map(({ change }) => change), ["holder"]);
    strictEqual(it.papaya.requestsTo("/hand-back").length, 0);
  });
}

Deno.test("what a job writes to its activity file is shown in Papaya", async () => {
  await using it = listening();
  it.job(`appendLine(env.PAPAYA_JOB_ACTIVITY_FILE, "Running tests"); await gate("done")`);
  const { subject } = it.papaya.events.assign();
  const finished = it.once([], { env: { PAPAYA_STALL_AFTER: "1" } });
  const [{ body }] = await until(() =>
    it.papaya.requestsTo("/activity").at(0) && it.papaya.requestsTo("/activity")
  );
  it.open("done");
  await finished;
  deepStrictEqual(body, { detail: "Running tests", subject });
});

const floods = [
  ["1 GB of lines", "yes 'a line of output' | head -c 1000000000"],
  ["one line of 100 MB", "head -c 100000000 /dev/zero | tr '\\0' x"],
];
for (const [what, flood] of floods) {
  needs("Linux").test(
    `a harness that prints ${what} neither stalls nor grows the listener`,
    async () => {
      await using it = listening();
      it.harness(`${flood}; printf '\\nthe end\\n'`);
      const listener = await it.listen();
      const peakMb = () =>
        /VmHWM:\s*(\d+)/.exec(Deno.readTextFileSync(`/proc/${listener.pid}/status`))[1] / 1024;
      const before = peakMb();
      it.papaya.events.assign();
      await until(() => it.endings().length, "the release", 120_000);
      strictEqual(it.endings()[0].change, "holder");
      // Chunks that wait to be collected come to 20 to 40 MB. Keeping either flood would be 100.
      ok(peakMb() - before < 64, `grew by ${peakMb() - before} MB`);
      const { stdout } = await it.machine.run(["logs"]);
      match(stdout, /left out\]\n[^]*the end\nACME-1 succeeded/);
      ok(stdout.length < 2_000_000);
    },
  );
}

Deno.test("a console that nobody reads does not stop the listener", async () => {
  await using it = listening();
  it.job(`print("y\\n".repeat(200_000))`);
  it.papaya.events.assignMany(3);
  it.machine.start(["listen", "--run", "harness"], { unread: true });
  await it.ended(3);
});

Deno.test("tokens and control characters reach neither the console nor the history", async () => {
  await using it = listening();
  it.job(`Deno.stdout.writeSync(Buffer.from("pagc_")); await sleep(50);
    print(env.PAPAYA_AGENT_TOKEN.slice(5) + " \\x1b[31mred\\x1b]0;title\\x07")`);
  it.papaya.events.assign({ text: `Fix \x1b[2J\u202e it\n[listen] forged ${it.connection.token}` });
  const listened = await it.once();
  const shown = [
    listened,
    ...await Promise.all(["jobs", "logs"].map((name) => it.machine.run([name]))),
  ]
    .map(({ stdout, stderr }) => stdout + stderr).join("");
  match(listened.stdout, /^\[ACME-1\] pagc_\*\*\* red/);
  // deno-lint-ignore no-control-regex
  doesNotMatch(shown, /[\x00-\x09\x0b-\x1f\u202e]|^\[listen\] forged/m);
  ok(!shown.includes(it.connection.token.slice(5)));
});

needs("special files").test(
  "whatever a job leaves in its own files, its status and its decline count",
  async () => {
    await using it = listening();
    it.harness(`mkdir "$PAPAYA_RUNNER_SESSION_FILE"
    [ "$PAPAYA_JOB_ID" = event-1 ] && exec mkfifo "$PAPAYA_DECLINE_FILE"
    echo "wrong repository" > "$PAPAYA_DECLINE_FILE"
    dd if=/dev/null of="$PAPAYA_DECLINE_FILE" bs=1048576 seek=700`);
    it.papaya.events.assignMany(2);
    strictEqual((await it.once()).code, 0);
    const [finished, declined] = it.endings();
    deepStrictEqual([finished.change, declined.note], ["holder", "wrong repository"]);
  },
);

Deno.test("the reports name a damaged ledger, and the way to repair it", async () => {
  await using it = listening();
  await it.once();
  it.machine.write(
    join(it.machine.home, "listener", `${it.connection.id}.sqlite`),
    "x".repeat(999),
  );
  for (const command of [["status"], ["jobs"], ["listen", "--dry-run", "--run", "harness"]]) {
    match((await it.machine.run(command)).stderr, /ledger .*\.sqlite .*\nRun papaya-agent listen/);
  }
  await it.once();
  strictEqual((await it.machine.run(["status"])).code, 0);
});
