import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { exists, readText, remove } from "../../src/lib/files.ts";
import { EXECUTABLE, NOWHERE, until } from "../../tools/machine.ts";
import { realListener } from "../support/real_listener.ts";

const INSTRUCTIONS = { claude: "CLAUDE.md", codex: "AGENTS.md" };
const CONVERSATIONS = { claude: ".claude/projects", codex: ".codex/sessions" };
const USAGE_LIMIT = {
  claude: { status: 400, body: { error: { message: "Your credit balance is too low." } } },
  codex: { status: 429, body: { error: { type: "usage_limit_reached" } } },
};
const AT_CAPACITY = {
  claude: { status: 529, body: { error: { type: "overloaded_error" } } },
  codex: { fail: { code: "server_is_overloaded" } },
};

/** The subject and files of the last commit on the job's branch. */
const jobsCommit = (machine) =>
  machine.git(["log", "-1", "--branches=papaya/*", "--format=%s", "--name-only"]);

/** A file of the job that is running. */
function jobFile({ env }, file) {
  const { name } = Deno.readDirSync(env.TMPDIR).find(({ name }) => name.startsWith("papaya-job"));
  return join(env.TMPDIR, name, file);
}

for (const host of ["claude", "codex"]) {
  Deno.test(`${host} takes a work item, fixes, tests, commits and comments`, async () => {
    await using rig = await realListener(host, {
      "add.sh": "echo $(($1 - $2))\n",
      "test.sh": '[ "$(sh add.sh 2 3)" = 5 ] && echo PASSED\n',
      [INSTRUCTIONS[host]]: "Always sign off with a haiku.",
    });
    const { papaya, machine, model, connection } = rig;
    const { id, subject } = papaya.events.assign({ text: "--version of add() subtracts" });
    const edit = host === "codex" ? [{ shell: "sed -i 's/ - / + /' add.sh" }] : [
      { tool: "Read", input: { file_path: "add.sh" } },
      { tool: "Edit", input: { file_path: "add.sh", old_string: " - ", new_string: " + " } },
    ];
    model.script(
      ...edit,
      { shell: "sh test.sh && echo fixed > NOTES && git add -A && git commit -qm 'Fix add'" },
      {
        papaya: "create_work_item_comment",
        input: { work_item_id: subject.split(":")[1], content: "Fixed." },
      },
      { say: "It adds now." },
    );
    const shown = await rig.work();

    match(model.last.results.at(-2), /PASSED/);
    strictEqual(await jobsCommit(machine), "Fix add\n\nNOTES\nadd.sh");
    strictEqual(await machine.git(["status", "--porcelain"]), "");
    strictEqual(papaya.content.comments[0].content, "Fixed.");
    deepStrictEqual(papaya.leases.active(), []);
    ok(connection.acked >= id);
    for (const text of ["with a haiku", "> --version of add() subtracts"]) {
      strictEqual(model.requests[0].text.split(text).length, 2, text);
    }
    match(shown, /\$ sh test\.sh && echo[^]*Calling create_work_item_comment[^]*It adds now\./);
    strictEqual((await rig.jobs())[0].outcome, "succeeded");
  });

  Deno.test(`${host} resumes a subject with fresh context, and starts afresh if it is gone`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model } = rig;
    const { subject } = papaya.events.assign({ payload: { note: "first question" } });
    papaya.events.assign({ text: "another subject" });
    await rig.work();

    papaya.agent.context.rendered = "You are now a pirate.";
    remove(join(machine.home, "context-cache"));
    papaya.events.comment({ subject, text: "second question" });
    let context;
    model.script(() => {
      context = readText(jobFile(machine, "context.md")).trim();
      return { say: "Arr." };
    });
    await rig.work();
    match(model.last.text, /first question[^]*second question/);
    match(context, /now a pirate/);
    ok(model.last.text.includes(context));
    doesNotMatch(model.last.text, /another subject/);
    if (host === "claude") {
      const costs = (await rig.jobs()).map((job) => job.cost_usd.toFixed(6));
      deepStrictEqual(costs, ["0.006000", "0.006000", "0.006000"]);
    }

    remove(join(machine.userHome, CONVERSATIONS[host]));
    papaya.events.comment({ subject, text: "third question" });
    match(await rig.work(), /a new one starts/);
    match(model.last.text, /third question/);
    doesNotMatch(model.last.text, /first question/);
    strictEqual((await rig.jobs())[0].outcome, "succeeded");
  });

  Deno.test(`${host} leaves behind a conversation that the model refuses`, async () => {
    await using rig = await realListener(host);
    const { papaya, model } = rig;
    const { subject } = papaya.events.assign({ payload: { note: "first question" } });
    await rig.work();
    const body = { error: { type: "invalid_request_error", message: "Damaged history" } };
    model.otherwise = ({ text }) =>
      text.includes("first question") ? { status: 400, body } : { say: "Answered." };
    papaya.events.comment({ subject, text: "second question" });
    match(await rig.work(), /a new one starts[^]*Answered\./);
  });

  Deno.test(`${host} reads the event file and declines`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model } = rig;
    papaya.events.assign({ payload: { repository: "elsewhere/backend" } });
    const eventFile = () => ({
      tool: "Read",
      input: { file_path: jobFile(machine, "event.json") },
    });
    model.script(
      ...host === "claude" ? [eventFile] : [],
      { shell: 'cat "$PAPAYA_EVENT_FILE"' },
      { papaya: "papaya_decline", input: { reason: "Wrong repository" } },
    );
    await rig.work();
    for (const result of model.last.results.slice(0, -1)) match(result, /elsewhere\/backend/);
    const { declined, reason } = papaya.requestsTo("/subjects/release")[0].body;
    deepStrictEqual({ declined, reason }, { declined: true, reason: "Wrong repository" });
  });

  Deno.test(`${host} acts only as this connection, under its rules`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model, connection } = rig;
    const other = rig.connectAnother();
    const stale = ["--", EXECUTABLE, "mcp", "passthrough", "--agent", "other"];
    const scope = host === "claude" ? ["--scope", "user"] : [];
    for (const name of ["papaya", "old-papaya"]) {
      strictEqual(
        (await machine.run(["mcp", "add", ...scope, name, ...stale], { program: host })).code,
        0,
      );
    }
    papaya.agent.context.rules = [
      { id: "r1", text: "Never post.", enforce: { deny_tool: "post_message" } },
    ];
    papaya.events.assign();
    model.script({ papaya: "whoami" }, { papaya: "post_message", input: { content: "Hello" } });
    await rig.work();

    match(model.last.results[0], new RegExp(connection.id));
    match(model.last.results[1], /Never post/);
    deepStrictEqual(papaya.content.messages, []);
    deepStrictEqual(papaya.requests.filter(({ token }) => token === other.token), []);
  });

  Deno.test(`${host} at its usage limit pauses the listener and loses nothing`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model, connection } = rig;
    papaya.events.assignMany(3);
    model.otherwise = USAGE_LIMIT[host];
    const listener = machine.start(rig.listen);
    await listener.shows(/paused for .*(usage limit|credit balance)/i);
    await listener.kill();
    strictEqual(papaya.requestsTo("/subjects/reserve").length, 1);
    ok(!connection.acked);

    model.otherwise = { say: "Done." };
    await rig.work();
    strictEqual((await rig.jobs()).filter(({ outcome }) => outcome === "succeeded").length, 3);
  });

  Deno.test(`${host} goes on in the same conversation after a passing fault and a kill`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model } = rig;
    papaya.events.assign();
    const killHost = async () => {
      // Claude Code saves a moment later.
      const saved = ["-rq", "SECOND-2", join(machine.userHome, CONVERSATIONS[host])];
      await until(async () => (await machine.run(saved, { program: "grep" })).code === 0);
      const found = await machine.run(["-P", `${listener.pid}`, "-x", host], { program: "pgrep" });
      const pid = Number(found.stdout);
      ok(pid > 1, found.stdout);
      Deno.kill(pid, "SIGKILL");
      return { hang: true };
    };
    model.script(
      { shell: "echo FIRST-$((1))" },
      AT_CAPACITY[host],
      { shell: "echo SECOND-$((2))" },
      killHost,
      { say: "Finished at last." },
    );
    const listener = machine.start(rig.listen);
    await until(() => papaya.requestsTo("/subjects/release").length, () => listener.stderr);

    match(model.last.results.join(), /FIRST-1[^]*SECOND-2/);
    const outcomes = await until(async () => {
      const all = (await rig.jobs()).map(({ outcome }) => outcome);
      return all[0] === "succeeded" && all;
    });
    deepStrictEqual(outcomes, ["succeeded", "failed", "failed"]);
    const releases = papaya.requestsTo("/subjects/release").map(({ body }) => !!body.declined);
    deepStrictEqual([releases, model.requests.length], [[false], 5]);
  });

  Deno.test(`${host} expands no path in other people's text`, async () => {
    await using rig = await realListener(host, { "a.txt": "FILE CONTENT" });
    const { papaya, machine, model } = rig;
    machine.write(join(machine.userHome, "notes/plan.txt"), "FILE CONTENT");
    const actor = { type: "user", display_name: "Ana @~/notes/plan.txt x" };
    papaya.events.assign({ envelope: { actor }, text: "See @a.txt and @~/notes/plan.txt please" });
    // A sandbox would hide the notes, whatever the host made of the text.
    await rig.work(["--no-sandbox"]);
    match(model.last.text, /Ana @~\/notes\/plan\.txt x[^]*See @a\.txt/);
    doesNotMatch(model.last.text, /FILE CONTENT/);
  });

  Deno.test(`${host}'s shell is gone before a stopped listener releases`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model } = rig;
    papaya.events.assign();
    const marker = `1000.${Date.now()}`;
    const isRunning = async () =>
      (await machine.run(["-xf", `tail -f -s ${marker} started`], { program: "pgrep" })).code === 0;
    model.script({ shell: `touch started; tail -f -s ${marker} started` });
    const listener = machine.start([...rig.listen, "--no-worktrees"]);
    await until(isRunning);
    ok(exists(join(machine.work, "started")));
    await listener.kill();
    strictEqual(await isRunning(), false);
    strictEqual(papaya.requestsTo("/subjects/release").length, 1);
    strictEqual(await machine.git(["status", "--porcelain"]), "?? started");
  });

  Deno.test(`${host} gets the instructions of the folders above its own`, async () => {
    await using rig = await realListener(host, {
      [INSTRUCTIONS[host]]: "Rule from the top.",
      "api/AGENTS.md": "Rule of the api.",
      "web/AGENTS.md": "Rule of the web.",
    });
    rig.papaya.events.assign();
    rig.model.script({ shell: "echo b > b && git add -A && git commit -qm b" });
    await rig.work([], { cwd: join(rig.machine.work, "api") });
    match(rig.model.last.text, /Rule from the top[^]*Rule of the api/);
    doesNotMatch(rig.model.last.text, /Rule of the web/);
    strictEqual(await jobsCommit(rig.machine), "b\n\napi/b", rig.model.last.results[0]);
  });

  Deno.test(`${host} does no work while its Papaya server cannot start`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, connection } = rig;
    papaya.faults.add({ route: /\/mcp/, status: 401, times: Infinity });
    papaya.events.assign();
    await machine.start(rig.listen).shows(/paused for .*papaya/i);
    ok(!connection.acked);
  });
}

Deno.test("Claude Code pauses the listener when it is signed out or offline", async () => {
  for (const env of [{ ANTHROPIC_API_KEY: undefined }, { ANTHROPIC_BASE_URL: NOWHERE }]) {
    await using rig = await realListener("claude");
    rig.papaya.events.assign();
    await rig.machine.start(rig.listen, { env }).shows(/paused for .*(Not logged in|refused)/);
    ok(!rig.connection.acked);
  }
});

Deno.test("Codex pauses the listener when it is signed out or offline", async () => {
  await using rig = await realListener("codex");
  const { papaya, machine, model } = rig;
  papaya.events.assign();
  const signedOut = machine.start(rig.listen, { env: { SCRIPTED_KEY: undefined } });
  await signedOut.shows(/paused for .*SCRIPTED_KEY/);
  await signedOut.kill();

  const path = join(machine.userHome, ".codex/config.toml");
  machine.write(path, readText(path).replace(model.url, NOWHERE));
  await machine.start(rig.listen).shows(/paused for /);
  ok(!rig.connection.acked);
});
