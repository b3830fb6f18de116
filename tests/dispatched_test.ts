import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { exists, readText } from "../src/lib/files.ts";
import { processExists } from "../src/lib/platform.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { assertMode } from "./support/modes.ts";
import { has, needs } from "./support/needs.ts";
import { filesIn } from "./support/signing_in.ts";

/** As after `login`: agents, and no `connect`. */
const NO_CONNECT = { connect: undefined, connect_by_harness: undefined };
const KINDS_OF_MACHINE = [["with no connect", NO_CONNECT], ["beside events", {}]];

/** A machine whose agent runs `script` for each job. */
function dispatching(script = "", entry = {}, config: object = NO_CONNECT) {
  const setup = connectedMachine({}, { entry: { command: ["job"], ...entry }, config });
  const program = setup.machine.program("job", script);
  const inWork = (name) => join(setup.machine.work, name);
  return {
    ...setup,
    program,
    inWork,
    queue: (fields = {}) => setup.papaya.jobs.queue(fields),
    listen: (...flags) => setup.machine.start(["listen", ...flags]),
    once: (env = {}) => setup.machine.run(["listen", "--once"], { env }),
    pidIn: async (name) => Number(await until(() => readText(inWork(name))?.trim())),
  };
}

const resultOf = (job) => until(() => job.results[0]);
const WAITS_FOR_GO = `write("./pid-" + env.PAPAYA_JOB_ID, Deno.pid); await gate("./go")`;

Deno.test("listen drains the queue at start, on a ring and after a reconnect, for each agent", async () => {
  await using setup = dispatching(`print(env.PAPAYA_AGENT_REF + ": " + await stdin())`);
  const { papaya, machine } = setup;
  const agent = papaya.directory.addAgent("Builder");
  const options = { entry: { command: "job" }, config: NO_CONNECT };
  writeConnectedHome(machine.home, papaya, papaya.connect({ agent }), options);
  const early = setup.queue({ prompt: "early" });
  const listener = setup.listen("--poll-interval", "3600");
  strictEqual((await resultOf(early)).output, "scout: early");

  await until(() => papaya.doorbell.ears.size === 2);
  strictEqual(
    (await resultOf(papaya.jobs.queue({ prompt: "rung" }, agent))).output,
    "builder: rung",
  );
  papaya.doorbell.hangUp();
  strictEqual((await resultOf(setup.queue({ prompt: "missed" }))).output, "scout: missed");
  const { code } = await listener.kill();
  if (has("signals")) strictEqual(code, 0);
  deepStrictEqual(papaya.requestsTo("/events"), []);
});

Deno.test("a connected listener serves dispatched jobs too, unless it limits who may ask", async () => {
  await using setup = dispatching(`print("done")`, {}, {});
  const job = setup.queue();
  await setup.machine.run(["listen", "--once", "--allow-from", setup.papaya.user.id]);
  strictEqual(job.status, "queued");
  setup.listen("--poll-interval", "3600");
  strictEqual((await resultOf(job)).output, "done");
  await until(() => setup.papaya.doorbell.ears.size === 1);
  strictEqual((await resultOf(setup.queue())).exit_code, 0);
});

for (const [kind, config] of KINDS_OF_MACHINE) {
  Deno.test(`--dry-run lists queued jobs and claims none, ${kind}`, async () => {
    await using setup = dispatching(`print("done")`, {}, config);
    const job = setup.queue({ id: "a" });
    const { code, stdout } = await setup.machine.run(["listen", "--dry-run"]);
    match(stdout, /^job=a would run for @scout\n/);
    deepStrictEqual([code, job.status], [0, "queued"]);
  });
}

Deno.test("a job gets its placeholders once over, and no shell sees its prompt", async () => {
  await using setup = dispatching(
    `print([...args, "[" + (env.PAPAYA_AGENT_TOKEN ?? "") + "]", await stdin()].join("\\n"))`,
  );
  const { machine, papaya, connection } = setup;
  const command = [
    ...machine.withoutLauncher("job"),
    "{prompt}",
    "{job_id}/{work_item_id}/{runner_session_key}",
  ];
  writeConnectedHome(machine.home, papaya, connection, { entry: { command }, config: NO_CONNECT });
  const prompt = "{job_id} $(touch pwned) '";
  const job = setup.queue({
    id: "j1",
    prompt,
    source_work_item_id: "w1",
    runner_session_key: "k1",
  });
  await setup.once();
  const { duration_seconds, ...result } = job.results[0];
  deepStrictEqual(result, {
    exit_code: 0,
    output: `${prompt}\nj1/w1/k1\n[]`,
    error: null,
    client_metadata: { runner_session_key: "k1", source_work_item_id: "w1" },
  });
  match(String(duration_seconds), /^\d+(\.\d)?$/);
  ok(!exists(setup.inWork("pwned")));
});

Deno.test("a session id comes from the file, else the last marker, else the job", async () => {
  await using setup = dispatching(
    `print("was " + env.PAPAYA_RUNNER_SESSION_ID); eval(await stdin())`,
  );
  const marks = `print("PAPAYA_RUNNER_SESSION_ID=first"); print("runner_session_id: marked\\r")`;
  const prompts = [`${marks}; appendLine(env.PAPAYA_RUNNER_SESSION_FILE, "filed")`, marks, "true"];
  const jobs = prompts.map((prompt) => setup.queue({ prompt, runner_session_id: "earlier" }));
  await setup.once();
  deepStrictEqual(
    jobs.map(({ results: [{ output, runner_session_id }] }) => [output, runner_session_id]),
    [
      ["was earlier", "filed"],
      ["was earlier", "marked"],
      ["was earlier", "earlier"],
    ],
  );
});

Deno.test("a job runs where it asks only inside an allowed directory, links resolved", async () => {
  await using setup = dispatching("print(cwd)", { allowed_working_directories: ["~/work"] });
  const { machine, inWork } = setup;
  Deno.mkdirSync(inWork("inner"));
  Deno.mkdirSync(`${machine.work}-beside`);
  if (has("symbolic links")) Deno.symlinkSync(machine.bin, inWork("way-out"));
  const inside = setup.queue({ working_directory_hint: "inner" });
  const outside = ["..", "way-out", machine.bin, `${machine.work}-beside`, "missing", "a\0b"]
    .map((hint) => setup.queue({ working_directory_hint: hint }));
  await setup.once();

  strictEqual(inside.results[0].output, inWork("inner"));
  for (const { results: [{ exit_code, output, error }] } of outside) {
    deepStrictEqual([exit_code, output], [-1, ""]);
    match(error, /is not an allowed one/);
  }
});

Deno.test("a job whose id is not a plain name is left alone, with one line", async () => {
  await using setup = dispatching();
  const odd = ["../../escape", "a/b", "..", "--flag"].map((id) => setup.queue({ id }));
  const plain = setup.queue();
  const { stderr } = await setup.once();
  deepStrictEqual(odd.map(({ status }) => status), Array(4).fill("queued"));
  strictEqual(stderr.match(/left a job unclaimed/g).length, 4);
  const logged = Array.from(Deno.readDirSync(join(setup.machine.home, "job-logs")), (e) => e.name);
  deepStrictEqual(logged, [plain.fields.id]);
});

Deno.test("a job's logs are private, and neither they nor its result hold a token", async () => {
  await using setup = dispatching(
    `warn(read(env.PAPAYA_AGENT_HOME + "/connect-token").trim()); exit(3)`,
  );
  const prompt = `Use ${setup.connection.token}\n${"x".repeat(500)} \x1b[2Jthe end`;
  const job = setup.queue({ id: "j1", prompt });
  const { stdout, stderr } = await setup.once({ PAPAYA_AGENT_LOG_FULL_PROMPT: "true" });

  const { exit_code, output, error } = job.results[0];
  deepStrictEqual([exit_code, output, error], [3, "pagc_***", "pagc_***"]);
  ok(stdout.includes("the end") && !stdout.includes("\x1b") && !stderr.includes("the end"));
  const folder = join(setup.machine.home, "job-logs/j1");
  const files = filesIn(folder);
  doesNotMatch(stdout + stderr + JSON.stringify(files), new RegExp(setup.connection.token));
  strictEqual(
    JSON.parse(files[join(folder, "metadata.json")]).resolved_working_directory,
    setup.machine.work,
  );
  assertMode(folder, 0o700);
  strictEqual(Object.keys(files).length, 3);
  for (const path of Object.keys(files)) assertMode(path, 0o600);
});

for (const [kind, config] of KINDS_OF_MACHINE) {
  Deno.test(`status, jobs and logs show dispatched jobs ${kind}`, async () => {
    await using setup = dispatching(
      `print("early"); ${WAITS_FOR_GO}; print("late"); exit(3)`,
      {},
      config,
    );
    const { machine } = setup;
    const json = async (...args) => JSON.parse((await machine.run([...args, "--json"])).stdout);
    const job = setup.queue({ id: "77", prompt: `Tidy up ${setup.connection.token}` });
    setup.listen();
    await setup.pidIn("pid-77");
    const [running] = (await json("status")).connections[0].listener.running;
    deepStrictEqual([running.job_id, running.kind], ["77", "dispatched"]);
    match(running.title, /^Tidy up /);
    ok(!running.title.includes(setup.connection.token));
    strictEqual((await json("jobs")).outcome, "running");

    const following = machine.start(["logs", "-f", "77"]);
    await following.shows(/early/);
    machine.write(setup.inWork("go"), "");
    match((await following.finished).stdout, / early\n.* late\n77 failed/);
    await resultOf(job);
    const { outcome, exit_code, directory } = await json("jobs");
    deepStrictEqual([outcome, exit_code, directory], ["failed", 3, machine.work]);
    match((await machine.run(["logs"])).stdout, / early\n.* late\n77 failed/);
    match(
      (await machine.run(["status"])).stdout,
      /Listener: up .*\n( +Last pull: .* ago\n)? +Running: nothing/,
    );
  });
}

Deno.test("old job logs are pruned", async () => {
  await using setup = dispatching();
  const logs = join(setup.machine.home, "job-logs");
  for (let at = 0; at < 510; at++) Deno.mkdirSync(join(logs, `old-${at}`), { recursive: true });
  setup.queue({ id: "new" });
  await setup.once();
  strictEqual(Array.from(Deno.readDirSync(logs)).length, 500);
  ok(exists(join(logs, "new")));
});

Deno.test("a flood of output is posted by its two ends, and shorter if the server insists", async () => {
  await using setup = dispatching(`print("first\\n" + "line\\n".repeat(6e6) + "last")`);
  setup.papaya.faults.add({ route: "/complete", status: 413, times: 1 });
  const job = setup.queue();
  await setup.once();
  const { output } = setup.papaya.requestsTo("/complete")[0].body;
  ok(output.startsWith("first\n") && output.endsWith("last") && output.length < 1_001_000);
  match(output, /\[29\d{6} characters left out\]/);
  ok(job.results[0].output.length === 10_000 && job.results[0].output.endsWith("last"));
});

Deno.test("a job that outlasts its timeout is stopped with its children", async () => {
  await using setup = dispatching(`write("./child", sleeper()); await gate("./never")`, {
    timeout_seconds: 3,
  });
  const job = setup.queue();
  await setup.once();
  deepStrictEqual([job.results[0].exit_code, job.results[0].error], [
    -1,
    "The job ran past its time limit.",
  ]);
  const child = await setup.pidIn("child");
  await until(() => !processExists(child));
});

Deno.test("a job is claimed only when a slot is free, and by one listener", async () => {
  await using setup = dispatching(WAITS_FOR_GO);
  const jobs = ["a", "b", "c"].map((id) => setup.queue({ id }));
  const listener = setup.listen("--max-concurrent", "2", "--poll-interval", "0.05");
  await Promise.all([setup.pidIn("pid-a"), setup.pidIn("pid-b")]);
  const second = await setup.once();
  strictEqual(second.code, 1);
  match(second.stderr, /already running/);
  match((await setup.machine.run(["status"])).stdout, /Listener: up .* dispatched jobs only/);
  strictEqual(jobs[2].status, "queued");

  jobs[2].status = "claimed";
  const last = setup.queue();
  setup.machine.write(setup.inWork("go"), "");
  await resultOf(last);
  doesNotMatch((await listener.kill()).stderr, /c started|could not/);
});

Deno.test("a result outlasts an outage and a restart, and is posted once", async () => {
  await using setup = dispatching(`appendLine("./runs", "ran"); print("answer")`);
  const outage = setup.papaya.faults.add({ route: "/complete", status: 503 });
  const job = setup.queue();
  const listener = setup.listen();
  await until(() => outage.hits >= 2);
  await listener.kill("SIGKILL");
  outage.remove();
  await setup.once();
  await setup.once();
  deepStrictEqual(job.results.map(({ output }) => output), ["answer"]);
  strictEqual(readText(setup.inWork("runs")), "ran\n");
});

Deno.test("a result whose acknowledgement was lost is not kept for ever", async () => {
  await using setup = dispatching();
  setup.papaya.faults.add({ route: "/complete", lose: "reply", times: 1 });
  setup.queue();
  for (const _start of [1, 2, 3]) await setup.once();
  strictEqual(setup.papaya.requestsTo("/complete").length, 2);
});

const ENDINGS = [["SIGKILL", /died during this job/], ["SIGTERM", /was stopped/, "signals"]];
for (const [signal, reason, ...features] of ENDINGS) {
  needs(...features).test(
    `after ${signal} a running job is gone, and Papaya is told why`,
    async () => {
      await using setup = dispatching(WAITS_FOR_GO);
      const job = setup.queue({ id: "a" });
      const listener = setup.listen();
      const pid = await setup.pidIn("pid-a");
      await listener.kill(signal);
      await until(() => !processExists(pid));
      await setup.once();
      deepStrictEqual(job.results.map(({ exit_code }) => exit_code), [-1]);
      match(job.results[0].error, reason);
      await setup.listen().shows(/listening/);
      match((await setup.machine.run(["jobs"])).stdout, /^a .* interrupted /m);
    },
  );
}

needs("signals").test("the first Ctrl-C lets a job finish, and claims no more", async () => {
  await using setup = dispatching(WAITS_FOR_GO);
  const [first, second] = ["a", "b"].map((id) => setup.queue({ id }));
  const listener = setup.listen();
  await setup.pidIn("pid-a");
  const ending = listener.kill("SIGINT");
  await listener.shows(/finishing the running jobs/);
  setup.machine.write(setup.inWork("go"), "");
  strictEqual((await ending).code, 0);
  deepStrictEqual([first.results[0].exit_code, second.status], [0, "queued"]);
});

Deno.test("a command that cannot start spares the rest of the queue", async () => {
  await using setup = dispatching(`Deno.removeSync(env.PROGRAM)`);
  setup.machine.env.PROGRAM = setup.program;
  const jobs = [setup.queue(), setup.queue(), setup.queue()];
  const { code, stderr } = await setup.once();
  match(stderr, /paused for[^]*Stopped with 1 dispatched job waiting/);
  strictEqual(code, 1);
  deepStrictEqual(jobs.map(({ results }) => results[0]?.exit_code), [0, -1, undefined]);
  strictEqual((await setup.once()).code, 1);
  strictEqual(jobs[2].status, "queued");
});

Deno.test("a revoked token ends the listener with exit 1", async () => {
  await using setup = dispatching();
  const listener = setup.listen("--poll-interval", "3600");
  await until(() => setup.papaya.doorbell.ears.size);
  setup.papaya.directory.revoke(setup.connection);
  const { code, stderr } = await listener.finished;
  strictEqual(code, 1);
  match(stderr, /rejected the token for @scout/);
});

needs("git").test("jobs that may run together in a repository each get a worktree", async () => {
  await using setup = dispatching(
    `new Deno.Command("git", { args: ["branch", "--show-current"] }).spawn()`,
  );
  await setup.machine.repository({ "a.txt": "a" });
  const jobs = ["w1", "w2", "w1"].map((id) => setup.queue({ source_work_item_id: id }));
  await setup.machine.run(["listen", "--once", "--max-concurrent", "2"]);
  const [one, two, again] = jobs.map(({ results }) => results[0].output);
  ok(one === again && one !== two && one !== "main", `${one} ${two} ${again}`);
});
