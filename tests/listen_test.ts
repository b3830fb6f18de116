import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { existsSync } from "node:fs";
import { join, parse } from "pathe";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { listening } from "./support/listening.ts";
import { assertMode } from "./support/modes.ts";
import { has, needs } from "./support/needs.ts";

const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();

Deno.test("listen declares itself, runs an event on the doorbell, releases and acks", async () => {
  await using it = listening();
  const { papaya, connection } = it;
  const listener = await it.listen(["--max-concurrent", "3", "--resume", "--poll-interval", "900"]);
  const event = papaya.events.assign();
  const [ending] = await it.ended(1);
  await it.acked();

  deepStrictEqual(it.runs(), [event.id]);
  strictEqual(ending.change, "holder");
  match(ending.sessionId, new RegExp(`-e${event.id}-l-[0-9a-f]{8}$`));
  strictEqual(JSON.parse(Deno.readTextFileSync(it.cursorPath)).cursor, papaya.events.head);
  const [declared] = papaya.requestsTo("PATCH");
  strictEqual(declared.headers["x-papaya-process-id"], "listener-default");
  deepStrictEqual(declared.body, {
    runtime_kind: "custom",
    capabilities: {
      delivery: "push",
      heartbeat: true,
      resume: true,
      interception: "none",
      max_concurrent_subjects: 3,
    },
  });
  const { code } = await listener.kill();
  if (has("signals")) strictEqual(code, 0);
  doesNotMatch(listener.stderr, new RegExp(connection.token));
});

Deno.test("polling finds work when the doorbell is silent, and the flag beats the variable", async () => {
  await using it = listening();
  it.papaya.doorbell.muted = true;
  await it.listen(["--poll-interval", "0.05"], { env: { PAPAYA_POLL_INTERVAL: "900" } });
  await until(() => it.papaya.requestsTo("/events").length > 3);
  it.papaya.events.dm();
  await it.ran(1);
});

Deno.test("a command gets the prompt, the variables and private files, gone afterwards", async () => {
  await using it = listening();
  const { papaya, machine, connection } = it;
  papaya.agent.context.rendered = "Always write tests.";
  it.job(
    `write("env", JSON.stringify(env)); write("prompt", args[0]); write("stdin", await stdin());
    Deno.copyFileSync(env.PAPAYA_EVENT_FILE, env.OUT + "/event");
    write("context", read(env.PAPAYA_CONTEXT_FILE))`,
  );
  const item = crypto.randomUUID();
  const envelope = (id) =>
    `{"id":${id},"kind":"work_item.comment","subject":"work_item:${item}","reservable":true,` +
    `"new":[1.0,12345678901234567890],"payload":{"text":"{job_id} $(touch pwned)\\n--flag"}}`;
  const id = papaya.events.appendText(envelope);
  strictEqual((await it.once(["--run", it.jobWith("{prompt}")])).code, 0);

  const env = JSON.parse(it.read("env"));
  const expected = {
    PAPAYA_EVENT_KIND: "work_item.comment",
    PAPAYA_SUBJECT: `work_item:${item}`,
    PAPAYA_WORK_ITEM_ID: item,
    PAPAYA_SESSION_ID: it.endings()[0].sessionId,
    PAPAYA_AGENT_TOKEN: connection.token,
    PAPAYA_WORKSPACE_ID: papaya.workspace.id,
    PAPAYA_API_URL: papaya.url,
    PAPAYA_WORKING_DIRECTORY: machine.work,
    PAPAYA_EXTERNAL_JOB_ID: `event-${id}`,
    PAPAYA_AGENT_BIN: EXECUTABLE,
    DENO_TLS_CA_STORE: undefined,
  };
  deepStrictEqual(
    Object.fromEntries(Object.keys(expected).map((name) => [name, env[name]])),
    expected,
  );
  strictEqual(it.read("event"), envelope(id));
  assertMode(it.path("event"), 0o600);
  match(it.read("context"), /Always write tests\./);
  match(it.read("prompt"), /\n> \{job_id\} \$\(touch pwned\)\n> --flag\n/);
  strictEqual(it.read("stdin"), "");
  deepStrictEqual([...Deno.readDirSync(machine.env.TMPDIR), ...Deno.readDirSync(machine.work)], []);
});

Deno.test("a follow-up gets the session id that its subject's last run gave", async () => {
  await using it = listening();
  it.job(`appendLine("seen", "got:" + (env.PAPAYA_RUNNER_SESSION_ID ?? ""));
    write("prompt", await stdin()); print("PAPAYA_RUNNER_SESSION_ID=after-" + env.PAPAYA_JOB_ID)`);
  const { id, subject } = it.papaya.events.assign();
  const first = await it.once();
  it.papaya.events.comment({ subject });
  it.papaya.events.assign();
  await it.once();
  deepStrictEqual(it.lines("seen"), ["got:", `got:after-event-${id}`, "got:"]);
  match(it.read("prompt"), /The full envelope is at \$PAPAYA_EVENT_FILE\.$/);
  strictEqual(first.stdout, "");
});

Deno.test("only events that are this machine's work are reserved", async () => {
  await using it = listening();
  const { events, agent, user } = it.papaya;
  const old = { occurred_at: hoursAgo(0.5) };
  agent.context.playbook = { "approval.waiting": { action: "ignore" }, "x.y": { action: "act" } };
  const wanted = [
    events.assign({ envelope: old }),
    events.mention({ payload: { answerer_connection_id: it.connection.id } }),
    events.append({ kind: "x.y", subject: "thread:x", reservable: true, payload: "odd" }),
  ];
  events.mention({ envelope: old });
  events.mention({ payload: { answering: "papaya" } });
  events.mention({ payload: { answerer_connection_id: "another" } });
  events.assign({ envelope: { agent_id: "another" } });
  events.assign({ envelope: { reservable: false } });
  events.assign({ text: "Frontend glitch" });
  events.assign({ envelope: { actor: { type: "user", id: "stranger", display_name: user.id } } });
  events.comment({ envelope: { actor: { type: "agent", id: agent.id } } });
  events.append({ kind: "approval.waiting", subject: "proposal:1", reservable: true });
  events.append({ kind: "never.heard.of", subject: "thread:y", reservable: true });
  events.appendText(() => `{"kind":"work_item.assigned"}`);

  const { stderr } = await it.once(["--exclude", "frontend", "--allow-from", user.id]);
  deepStrictEqual(it.runs(), wanted.map(({ id }) => id));
  strictEqual(it.papaya.requestsTo("/reserve").length, 3);
  strictEqual(it.connection.acked >= 14, true);
  match(
    stderr,
    /^\[listen\] event=9 not mine \(--match\/--exclude\): work_item\.assigned work_item:/m,
  );
  match(stderr, /event=4 stale \(30m/);
  match(stderr, /--allow-from lacks stranger/);
});

Deno.test("an event's age goes by the server's clock, and the limit can be lifted", async () => {
  await using it = listening({ now: () => Date.now() - 1_800_000 });
  const fresh = it.papaya.events.mention();
  await it.once();
  const old = it.papaya.events.mention({ envelope: { occurred_at: hoursAgo(0.9) } });
  await it.once(["--max-event-age", "0"], { env: { PAPAYA_MAX_EVENT_AGE: "1" } });
  deepStrictEqual(it.runs(), [fresh.id, old.id]);
});

Deno.test("with no cursor, history is passed over and can be replayed", async () => {
  await using it = listening();
  const old = it.papaya.events.assign({ envelope: { occurred_at: hoursAgo(2) } });
  const recent = it.papaya.events.assign();
  const { stderr } = await it.once();
  match(stderr, /passed over 1 event older than this connection; --from-event 1 replays/);
  strictEqual(
    it.papaya.requestsTo("GET /workspaces").find((r) => r.query.limit).query.since,
    undefined,
  );
  await it.once(["--from-event", "1"]);
  deepStrictEqual(it.runs(), [recent.id, old.id]);
});

Deno.test("the Python client's cursor is honoured, before our first run and after it", async () => {
  await using it = listening();
  const [done, next] = it.papaya.events.assignMany(2, { envelope: { occurred_at: hoursAgo(2) } });
  it.machine.write(it.cursorPath, `\uFEFF{"cursor": ${done.id}}\r\n`);
  await it.once();
  const [theirs, last] = it.papaya.events.assignMany(2);
  it.machine.write(it.cursorPath, `{"cursor": ${theirs.id}}`);
  await it.once();
  deepStrictEqual(it.runs(), [next.id, last.id]);
});

Deno.test("a damaged cursor and ledger cost neither waiting work nor a repeat", async () => {
  await using it = listening();
  const first = it.papaya.events.assign();
  await it.once();
  const second = it.papaya.events.assign();
  it.machine.write(it.cursorPath, "{");
  it.machine.write(
    join(it.machine.home, "listener", `${it.connection.id}.sqlite`),
    "x".repeat(9000),
  );
  const { code, stderr } = await it.once();
  strictEqual(code, 0);
  match(stderr, /set a damaged ledger aside[^]*cursor file is damaged/);
  deepStrictEqual(it.runs(), [first.id, second.id]);
});

Deno.test("persona and playbook edits apply without a restart", async () => {
  await using it = listening();
  const { papaya } = it;
  it.job(`write("told", await stdin() + read(env.PAPAYA_CONTEXT_FILE))`);
  await it.listen(["--poll-interval", "0.001"]);
  papaya.agent.context.rendered = "A new persona.";
  papaya.agent.context.playbook = { "dm.received": { action: "act", guidance: "Be brief." } };
  const pulls = papaya.requestsTo("/events").length;
  await until(() => papaya.requestsTo("/events").length > pulls + 5);
  papaya.events.dm();
  await it.ended(1);
  match(it.read("told"), /^Be brief\.[^]*A new persona\./);
});

for (
  const [how, body, note] of [
    ["exit status 75", "exit(75)", undefined],
    [
      "the decline file",
      `appendLine(env.PAPAYA_DECLINE_FILE, "wrong repo " + env.PAPAYA_AGENT_TOKEN)`,
      "wrong repo pagc_***",
    ],
  ]
) {
  Deno.test(`${how} declines, and the event is not run here again`, async () => {
    await using it = listening();
    it.job(body);
    const { subject } = it.papaya.events.assign();
    const { stderr } = await it.once();
    await it.once();
    deepStrictEqual(it.endings().map((ending) => [ending.change, ending.note]), [[
      "declined",
      note,
    ]]);
    match(stderr, new RegExp(`^\\[listen\\] harness declined ${subject}`, "m"));
  });
}

Deno.test("an older server that refuses a reason still gets the decline", async () => {
  await using it = listening({ oldServer: true });
  it.job(`write(env.PAPAYA_DECLINE_FILE, "no")`);
  it.papaya.events.assign();
  strictEqual((await it.once(["--hand-back-on-shutdown"])).code, 0);
  deepStrictEqual(it.papaya.requestsTo("/release").map(({ status }) => status), [422, 200]);
  strictEqual(it.endings()[0].change, "declined");
});

needs("symbolic links").test(
  "a directory hint is followed inside the root, and declined outside it",
  async () => {
    await using it = listening();
    const { papaya, machine } = it;
    Deno.mkdirSync(join(machine.work, "web"));
    Deno.symlinkSync(machine.root, join(machine.work, "escape"));
    it.job(`write("pwd", cwd)`);
    for (const working_directory_hint of ["web", "escape", "../"]) {
      papaya.events.assign({ payload: { working_directory_hint } });
    }
    await it.once();
    deepStrictEqual(it.lines("pwd"), [join(machine.work, "web")]);
    deepStrictEqual(it.runs(), [1]);
    for (const { note } of it.endings().slice(1)) strictEqual(note, "This machine cannot take it");
  },
);

Deno.test("whatever would fail every job stops listen before it reserves", async (t) => {
  await using it = listening();
  const { papaya, machine } = it;
  papaya.events.assign();
  const cases = [
    [["--run", "missing {prompt}"], 1, /"missing" is not on PATH/],
    [["--run", "./absent.sh"], 1, /not an executable file/],
    [["--run", '"unclosed'], 2, /cannot be split/],
    [["--working-directory", "relative"], 2, /not an absolute path/],
    [["--working-directory", it.path("absent")], 2, /does not exist/],
    [["--working-directory", parse(machine.root).root], 2, /home or a system folder/],
    [["--working-directory", machine.userHome], 2, /home or a system folder/],
    [["--match", "(?>a)"], 2, /atomic group/],
    [["--max-concurrent", "0"], 2, /cannot be "0"/],
    [["--poll-interval", "0"], 2, /cannot be 0/],
    [["--dry-run"], 2, /do not go together/],
    [["--allow-host", "example.com"], 2, /bundled runners/],
    [["--agent", "nobody"], 1, /No agent "nobody"/],
  ];
  for (const [flags, code, message] of cases) {
    await t.step(flags.join(" ").replace(machine.root, ""), async () => {
      const result = await it.once(flags);
      match(result.stderr, message);
      deepStrictEqual([result.code, result.stderr.split("\n").length], [code, 3]);
    });
  }
  strictEqual((await it.once([], { cwd: machine.userHome })).code, 2);
  strictEqual((await machine.run(["listen"])).code, 1);
  match((await it.once([], { env: { TMPDIR: it.path("absent") } })).stderr, /Set TMPDIR/);
  deepStrictEqual(papaya.requests, []);

  papaya.directory.revoke(it.connection);
  const revoked = await it.once();
  strictEqual(revoked.code, 1);
  match(revoked.stderr, /rejected the token for @\w+\.\nRun papaya-agent connect\n$/);
  deepStrictEqual(papaya.requestsTo("/reserve"), []);
});

needs("symbolic links").test("a link to a system folder is no place to listen", async () => {
  await using it = listening();
  Deno.symlinkSync("/etc", it.path("system"));
  const { code, stderr } = await it.once(["--working-directory", it.path("system")]);
  strictEqual(code, 2);
  match(stderr, /home or a system folder/);
});

Deno.test("nothing in the working directory is executed unasked", async () => {
  await using it = listening();
  const { machine } = it;
  machine.write(join(machine.work, "bin/ppy"), `#!/bin/sh\ntouch "$OUT/executed"`, 0o755);
  Deno.mkdirSync(join(machine.work, ".ppy"));
  it.papaya.events.assign();
  match((await it.once()).stderr, /If you trust its bin\/ppy, run: /);
  ok(!existsSync(it.path("executed")));
});

Deno.test("the agent's stored command, directory and timeout apply", async () => {
  const entry = { command: "harness {job_id}", working_directory: "~/work", timeout_seconds: 2 };
  await using it = listening({}, { entry });
  it.job(`write("seen", args[0] + " " + cwd); await gate("never")`);
  it.papaya.events.assign();
  const { stderr } = await it.machine.run(["listen", "--once"], { cwd: it.machine.root });
  deepStrictEqual(it.lines("seen"), [`event-1 ${it.machine.work}`]);
  match(stderr, /failed after .*ran past its timeout/);
});

Deno.test("hand-back ends one hold or all of them", async () => {
  await using it = listening();
  const { papaya, machine } = it;
  const [{ subject }] = papaya.events.assignMany(3);
  await it.once();
  strictEqual(papaya.leases.holds.size, 3);
  const json = async (...flags) => {
    const { code, stdout } = await machine.run(["hand-back", "--json", ...flags]);
    return [code, JSON.parse(stdout)];
  };
  deepStrictEqual(await json("--subject", subject), [0, {
    ok: true,
    subject,
    handed_back: true,
    holds_ended: 1,
    released_run: false,
  }]);
  const [code, { error }] = await json("--subject", subject.toUpperCase());
  deepStrictEqual([code, error.code], [2, "invalid_subject"]);
  match((await it.once(["--hand-back-on-shutdown"])).stderr, /handed back 2 work items/);
  strictEqual(
    (await machine.run(["hand-back"])).stdout,
    "This machine was not holding any work item.\n",
  );
  papaya.directory.revoke(it.connection);
  deepStrictEqual((await json()).map((part) => part.error?.code ?? part), [1, "token_rejected"]);
});
