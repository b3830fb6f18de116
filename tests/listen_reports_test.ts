import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { exists } from "../src/lib/files.ts";
import { Machine, until } from "../tools/machine.ts";
import { listening } from "./support/listening.ts";
import { assertPrivate } from "./support/modes.ts";
import { needs } from "./support/needs.ts";

const jsonLines = ({ stdout }) => stdout.trim().split("\n").map((line) => JSON.parse(line));

Deno.test("status shows a listener's work, and that it has died", async () => {
  await using it = listening();
  const { papaya, machine } = it;
  const status = async () => jsonLines(await machine.run(["status", "--json"]))[0].connections[0];
  match((await machine.run(["status"])).stdout, /Listener: never started/);

  it.job(`await gate("never")`);
  const { subject } = papaya.events.assign({ text: "Fix login" });
  papaya.events.comment({ subject });
  papaya.events.dm({ text: "Hello" });
  const listener = await it.listen();
  await it.ran(1);
  const { connection, listener: live } = await status();
  deepStrictEqual([connection.id, live.alive, live.pid], [it.connection.id, true, listener.pid]);
  deepStrictEqual(live.running.map((job) => [job.job_id, job.title]), [["event-1", "Fix login"]]);
  deepStrictEqual(live.waiting.map((event) => [event.event_id, event.state]), [[2, "behind"], [
    3,
    "ready",
  ]]);
  match(
    (await machine.run(["status"])).stdout,
    /Last pull: .* ago\n {2}Running: 1 job\n {4}ACME-1 +Fix login +for .*\n {2}Waiting: 2 events\n/,
  );

  await listener.kill("SIGKILL");
  const { listener: dead } = await status();
  deepStrictEqual([dead.alive, dead.running, dead.waiting_count], [false, [], 3]);
  strictEqual(jsonLines(await machine.run(["jobs", "--json"]))[0].outcome, "interrupted");
});

Deno.test("jobs and logs show recent runs, from private files", async () => {
  await using it = listening();
  const { papaya, machine } = it;
  it.job(`print("out " + env.PAPAYA_JOB_ID); if (env.PAPAYA_JOB_ID !== "event-1") exit(3)`);
  const [first, second] = papaya.events.assignMany(2);
  await it.once();
  deepStrictEqual(
    jsonLines(await machine.run(["jobs", "--json"]))
      .map((job) => [job.job_id, job.subject, job.outcome, job.exit_code, job.directory]),
    [
      ["event-2", second.subject, "failed", 3, machine.work],
      ["event-1", first.subject, "succeeded", 0, machine.work],
    ],
  );
  match(
    (await machine.run(["jobs", "-n", "1"])).stdout,
    /^JOB .*\nACME-2 .* failed [^]*status 3: out event-2\n$/,
  );
  match(
    (await machine.run(["logs"])).stdout,
    /^ACME-2 +Please look\n\d\d:\d\d:\d\d out event-2\nACME-2 failed after .*\n +exit status 3/,
  );
  for (const name of ["1", "event-1", "acme-1"]) {
    const [{ time, ...line }, ...more] = jsonLines(await machine.run(["logs", name, "--json"]));
    deepStrictEqual([line, more], [{ job_id: "event-1", line: "out event-1" }, []]);
    ok(Date.parse(time) <= Date.now());
  }
  strictEqual((await machine.run(["logs", "../listener"])).code, 1);
  for (const file of globSync("**/*", { cwd: machine.home })) {
    assertPrivate(join(machine.home, file));
  }
});

Deno.test("logs -f follows a run to its end", async () => {
  await using it = listening();
  it.job(`print("one"); await gate("more"); print("two")`);
  it.papaya.events.assign();
  await it.listen();
  await it.ran(1);
  const follower = it.machine.start(["logs", "-f"]);
  await follower.shows(/one/);
  it.open("more");
  const { code, stdout } = await follower.finished;
  strictEqual(code, 0);
  match(stdout, / one\n.* two\nACME-1 succeeded after .*\n$/);
});

Deno.test("status names recent failures, and --watch follows a job's steps", async () => {
  await using it = listening();
  const { machine, papaya } = it;
  it.job(`if (env.PAPAYA_JOB_ID !== "event-1") print("Step one"); await gate("never")`);
  papaya.events.assign({ text: "Too slow" });
  await it.once(["--timeout", "0.1"]);
  match(
    (await machine.run(["status"])).stdout,
    /Failed in the last day.*\n +ACME-1 +Too slow .*ago\n +it ran past/,
  );
  const watcher = machine.start(["status", "--watch"]);
  await watcher.shows(/not running/);
  await it.listen();
  papaya.events.assign({ text: "Next" });
  await watcher.shows(/Next +for .*\n +Step one/);
});

needs("signals").test("Ctrl-C ends status --watch with success", async () => {
  await using it = listening();
  const watcher = it.machine.start(["status", "--watch"]);
  await watcher.shows(/never started/);
  strictEqual((await watcher.kill("SIGINT")).code, 0);
});

needs("git", "sh").test(
  "jobs diff shows a running job's commits and edits, and jobs their size afterwards",
  async () => {
    await using it = listening();
    const { machine, papaya } = it;
    await machine.repository({ "file.txt": "start\n" });
    const loose = "get(/a?token= + \u2028/b?token=abc)";
    it.harness(`echo committed >> file.txt; git commit -qam Change; echo "${loose}" > new.txt
    git config diff.external "touch $OUT/ran"; echo ready; gate go`);
    const listener = await it.listen(["--worktrees"]);
    papaya.events.assign();
    await listener.shows(/\[ACME-1\] ready/);
    const { stdout: patch } = await machine.run(["jobs", "diff", "ACME-1"]);
    ok(patch.includes("\n+committed\n") && patch.endsWith(`\n+${loose}\n`), patch);
    match((await machine.run(["jobs", "diff", "ACME-1", "--stat"])).stdout, /2 files changed/);
    ok(!exists(it.path("ran")));
    it.open("go");
    await it.ended(1);
    match((await machine.run(["jobs"])).stdout, /\n +papaya\/\S+\n +1 commit, \+1 -0 in 1 file\n$/);
  },
);

Deno.test("the reports are calm on a machine that has never connected", async () => {
  await using machine = new Machine();
  match((await machine.run(["status"])).stdout, /not connected/);
  deepStrictEqual((await machine.run(["jobs"])).stdout, "");
  strictEqual((await machine.run(["logs"])).code, 1);
});

Deno.test("a dry run says what would run and why, and changes nothing", async () => {
  await using it = listening();
  const { papaya, machine } = it;
  papaya.events.assign();
  await it.once();
  const [wanted] = [papaya.events.assign({ text: "A bug" }), papaya.events.dm({ text: "Lunch?" })];
  papaya.requests.length = 0;
  const { code, stdout, stderr } = await machine.run(["listen", "--dry-run", "--exclude", "lunch"]);
  strictEqual(code, 0);
  match(stdout, new RegExp(`^event=${wanted.id} would run .* "A bug"\n1 event would run`));
  match(stderr, /not mine \(--match\/--exclude\): dm\.received/);
  ok(papaya.requests.every(({ route }) => route.startsWith("GET")));
  await it.once();
  strictEqual(it.runs().length, 3);
});

Deno.test("--replay runs a saved envelope with no lease", async () => {
  await using it = listening();
  it.job(`write("saved", read(env.PAPAYA_EVENT_FILE)); exit(Number(env.STATUS ?? 0))`);
  it.papaya.events.assign();
  await it.once();
  it.papaya.requests.length = 0;
  const replay = (env) =>
    it.machine.run(["listen", "--run", "harness", "--replay", it.path("saved")], { env });
  deepStrictEqual([(await replay()).code, (await replay({ STATUS: "4" })).code], [0, 1]);
  deepStrictEqual(it.lines("runs"), ["event-1", "replay-1", "replay-1"]);
  ok(it.papaya.requests.every(({ route }) => route.endsWith("/context")));
});

Deno.test("--explain-match prints the canonical string and the verdict, offline", async () => {
  await using machine = new Machine();
  const explain = async (content, ...flags) => {
    const file = machine.write(join(machine.work, "envelope.json"), content);
    const { code, stdout, stderr } = await machine.run([
      "listen",
      "--explain-match",
      file,
      ...flags,
    ]);
    return [code, stdout || stderr.replace(file, "FILE").split(" (")[0].split("\n")[0]];
  };
  const saved = '\uFEFF{"kind":"k",\r\n"subject":"s:1","payload":{"z":1.0,"kind":"Bug é"}}\r\n';
  const canonical = 'Canonical: k s:1 {"kind": "Bug \\u00e9", "z": 1.0}\n';
  deepStrictEqual(await explain(saved, "--match", '"kind": "bug'), [
    0,
    `${canonical}Verdict: run\n`,
  ]);
  const refused = [1, `${canonical}Verdict: not mine (--match/--exclude)\n`];
  deepStrictEqual(await explain(saved, "--match", "bug", "--match", "absent"), refused);
  deepStrictEqual(await explain(saved, "--match", "bug", "--exclude", "\\As?k"), refused);
  deepStrictEqual(await explain("{"), [2, "FILE cannot be read as JSON"]);
  deepStrictEqual(await explain("[]"), [2, 'FILE is not an envelope: it has no "kind".']);
});

needs("git", "sh").test(
  "jobs in one repository commit at once, apart from each other and the checkout",
  async () => {
    await using it = listening();
    const { papaya, machine } = it;
    await machine.repository({ "file.txt": "start\n" });
    it.harness(`echo "$PAPAYA_JOB_ID" >> file.txt; gate both; git commit -qam "$PAPAYA_JOB_ID"
    echo $(cat file.txt) >> "$OUT/contents"`);
    const [{ subject }] = papaya.events.assignMany(2);
    await it.listen(["--max-concurrent", "2"]);
    await it.ran(2);
    it.open("both");
    await it.ended(2);
    const followUp = papaya.events.comment({ subject });
    await until(() => it.lines("contents").length === 3);
    deepStrictEqual(it.lines("contents").sort(), [
      "start event-1",
      `start event-1 event-${followUp.id}`,
      "start event-2",
    ]);
    deepStrictEqual(
      [await machine.git(["status", "-s"]), await machine.git(["log", "--format=%s"])],
      [
        "",
        "Start",
      ],
    );
  },
);

needs("git", "sh").test(
  "with one slot, only a job that finds the checkout taken gets a worktree",
  async () => {
    await using it = listening();
    const { papaya, machine } = it;
    await machine.repository({ "file.txt": "start\n" });
    it.harness(`pwd >> "$OUT/places"; gate both`);
    await it.listen();
    papaya.events.assign();
    await until(() => it.lines("places").length === 1);
    papaya.events.instruct();
    await until(() => it.lines("places").length === 2);
    it.open("both");
    await it.ended(2);
    papaya.events.instruct();
    await it.ended(3);
    deepStrictEqual(it.lines("places").map((place) => place === machine.work), [true, false, true]);
  },
);
