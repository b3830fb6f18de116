import { deepStrictEqual, match, notStrictEqual, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { exists } from "../src/lib/files.ts";
import { Machine, until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { assertMode } from "./support/modes.ts";
import { has } from "./support/needs.ts";

const SUBJECT = "work_item:1";

function hooked(settings = {}, options = {}) {
  const setup = connectedMachine(settings, options);
  const { machine, papaya, connection } = setup;
  const cache = join(machine.home, "context-cache", `${connection.id}.json`);
  const readCache = () => JSON.parse(Deno.readTextFileSync(cache));
  const run = async (args, payload = {}, env = {}) => {
    const stdin = JSON.stringify({ session_id: "s1", ...payload });
    const { code, stdout, stderr } = await machine.run(args.split(" "), { stdin, env });
    strictEqual(code, 0, stderr);
    return stdout ? JSON.parse(stdout) : undefined;
  };
  const start = async (payload = {}, env = {}) =>
    (await run("context --hook SessionStart", payload, env)).hookSpecificOutput.additionalContext;
  return {
    ...setup,
    run,
    start,
    readCache,
    ageCache: () => machine.write(cache, JSON.stringify({ ...readCache(), fetched_at: 1 })),
    /** Starts a session that then reserves `subjects` from its shell. */
    async holding(...subjects) {
      const id = /reservation id is (\S+)\./.exec(await start())[1];
      for (const subject of subjects) papaya.leases.reserve(connection, subject, id);
      return id;
    },
  };
}

Deno.test("context prints the block, cached for a minute and kept through an outage", async () => {
  await using setup = hooked();
  const { machine, papaya, connection, run } = setup;
  papaya.agent.context.rendered = "é".repeat(9000);
  const first = await run("context --json");
  strictEqual(Array.from(first.block).length, 6000);
  match(first.block, /^You are acting as .*Shortened here.*propose_memory/s);
  deepStrictEqual([first.fetched, first.changed, first.connection_id], [true, true, connection.id]);
  strictEqual((await machine.run(["context"])).stdout, `${first.block}\n`);
  strictEqual(papaya.requestsTo("/context").length, 1);
  papaya.faults.add({ status: 503 });
  const stale = await run("context --json --refresh");
  deepStrictEqual([stale.block, stale.fetched, stale.from_cache], [first.block, false, true]);
});

Deno.test("a session starts with the context, its variables, and one declaration a day", async () => {
  await using setup = hooked();
  const { machine, papaya, connection, start } = setup;
  papaya.agent.context.rendered = "You triage bugs.";
  const file = machine.write(join(machine.root, "env"), "export OTHER=1");
  const block = await start({}, { CLAUDE_ENV_FILE: file });
  match(block, /You triage bugs/);
  const id = setup.readCache().sessions.s1.session_id;
  match(id, /-i-[0-9a-f]{8}$/);
  if (has("sh")) {
    const script =
      `. "$0"; echo $OTHER $PAPAYA_AGENT_TOKEN $PAPAYA_WORKSPACE_ID $PAPAYA_SESSION_ID`;
    const { stdout } = await machine.run(["-c", script, file], { program: "/bin/sh" });
    strictEqual(stdout, `1 ${connection.token} ${papaya.workspace.id} ${id}\n`);
  }

  ok((await start({ source: "compact" })).includes(id));
  ok(!(await start({ session_id: "s2" }, { PAPAYA_SESSION_ID: id })).includes(id));
  deepStrictEqual(connection.declarations.map(({ runtime_kind }) => runtime_kind), ["claude-code"]);
});

Deno.test("a changed context is told once on the next prompt, and silently fetched before compaction", async () => {
  await using setup = hooked();
  const { papaya, run, start, ageCache } = setup;
  const prompt = (payload) => run("context --hook UserPromptSubmit", payload);
  await start();
  const requests = papaya.requests.length;
  strictEqual(await prompt(), undefined);
  strictEqual(await prompt({ session_id: "begun elsewhere" }), undefined);
  strictEqual(papaya.requests.length, requests);

  papaya.agent.context.rendered = "You now write tests.";
  ageCache();
  match(
    (await prompt()).hookSpecificOutput.additionalContext,
    /changed since .*You now write tests/s,
  );
  strictEqual(await prompt(), undefined);

  papaya.agent.context.rendered = "You now write docs.";
  strictEqual(await run("context --hook PreCompact --refresh"), undefined);
  match(await start({ source: "compact" }), /You now write docs/);
});

Deno.test("a stop renews, and the end releases, only this session's leases", async () => {
  await using setup = hooked();
  const { machine, papaya, connection, run, holding } = setup;
  await holding(SUBJECT, "thread:2");
  papaya.leases.reserve(connection, "thread:3", "box-l-0a1b2c3d");
  strictEqual(await run("hooks stop"), undefined);
  const changed = (how) =>
    papaya.leases.history.filter(({ change }) => change === how).map(({ subject }) => subject)
      .sort();
  deepStrictEqual(changed("renewed"), ["thread:2", SUBJECT]);
  const stamp = join(machine.home, "renew-s1.stamp");
  assertMode(stamp, 0o600);

  strictEqual(await run("hooks stop --hook SessionEnd"), undefined);
  await until(() => !exists(stamp));
  deepStrictEqual(changed("holder"), ["thread:2", SUBJECT]);
});

const losses = [
  [
    "taken away between two hooks",
    ({ papaya }) => papaya.leases.end(SUBJECT),
    /a person released it/,
  ],
  [
    "refused at renewal",
    ({ papaya }) => papaya.leases.refusals.set(SUBJECT, "leased"),
    /now held by/,
  ],
];

for (const [how, lose, reason] of losses) {
  Deno.test(`a lease ${how} interrupts the model once`, async () => {
    await using setup = hooked();
    await setup.holding(SUBJECT);
    await setup.run("hooks stop --hook PostToolUse");
    lose(setup);
    strictEqual(await setup.run("hooks stop", { stop_hook_active: true }), undefined);
    setup.papaya.leases.end(SUBJECT);
    const told = await setup.run("hooks stop --hook PostToolUse");
    strictEqual(told.decision, "block");
    match(told.reason, new RegExp(`${SUBJECT}.*Stop that work`, "s"));
    match(told.reason, reason);
    strictEqual(await setup.run("hooks stop"), undefined);
  });
}

Deno.test("a lease that a renewal takes back by accident is released again", async () => {
  await using setup = hooked();
  const { papaya, run, holding } = setup;
  await holding(SUBJECT);
  const renewal = papaya.faults.add({ route: "/subjects/reserve", hang: true });
  const stopping = run("hooks stop");
  await until(() => renewal.hits);
  papaya.leases.end(SUBJECT);
  renewal.remove();
  match((await stopping).reason, /a person released it/);
  strictEqual(papaya.leases.on(SUBJECT), undefined);
});

Deno.test("a slow server holds up neither a start nor an end, and the release still happens", async () => {
  await using setup = hooked();
  const { machine, papaya, run, start, holding, ageCache } = setup;
  papaya.agent.context.rendered = "You triage bugs.";
  await holding(SUBJECT);
  ageCache();
  const outage = papaya.faults.add({ hang: true });
  match(await start({ source: "resume" }), /You triage bugs/);
  const asked = outage.hits;
  strictEqual(await run("context --hook UserPromptSubmit"), undefined);
  strictEqual(outage.hits, asked);

  Deno.writeTextFileSync(join(machine.home, "renew-s1.stamp"), "");
  const ending = machine.start(["hooks", "stop", "--hook", "SessionEnd"]);
  await ending.write(JSON.stringify({ session_id: "s1" }));
  // On Windows a program that another test starts can inherit its pipes, and delay their end.
  strictEqual((await ending.exited).code, 0);
  ok(papaya.leases.on(SUBJECT));
  outage.remove();
  await until(() => !papaya.leases.on(SUBJECT) && !exists(join(machine.home, "renew-s1.stamp")));
});

Deno.test("in a job, hooks give the context and touch no lease or declaration", async () => {
  await using setup = hooked();
  const { papaya, run, start } = setup;
  const env = { PAPAYA_JOB_ID: "event-1" };
  ok(!(await start({}, env)).includes("reservation id"));
  for (const event of ["Stop", "PostToolUse", "SessionEnd"]) {
    await run(`hooks stop --hook ${event}`, {}, env);
  }
  ok(papaya.requests.every(({ route }) => route.endsWith("/context")));
});

Deno.test("guard denies under both tool prefixes, and leaves other tools alone", async () => {
  await using setup = hooked();
  const { machine, papaya } = setup;
  papaya.agent.context.rules = [{ id: "r", text: "No.", enforce: { deny_tool: "*" } }];
  const guard = (tool_name) =>
    machine.run(["guard", "--hook", "PreToolUse"], { stdin: JSON.stringify({ tool_name }) });
  for (const tool of ["Bash", "mcp__other__post_message"]) strictEqual((await guard(tool)).code, 0);
  deepStrictEqual(papaya.requests, []);
  for (const prefix of ["mcp__papaya__", "mcp__plugin_papaya_papaya__"]) {
    const { code, stdout, stderr } = await guard(`${prefix}post_message`);
    deepStrictEqual([code, stdout], [2, ""]);
    match(stderr, /^Blocked by agent rule \[r\]: No\./);
  }
});

Deno.test("every hook exits 0 and prints nothing when signed out, misconfigured or misused", async () => {
  await using machine = new Machine();
  const hooks = [
    "guard",
    "context --hook SessionStart",
    "hooks stop",
    "hooks run",
    "inbox hook --event stop",
  ];
  const stdin = JSON.stringify({ tool_name: "mcp__papaya__x", hook_event_name: "Stop" });
  const quiet = (extra, stdin) =>
    Promise.all(hooks.map(async (hook) => {
      const { code, stdout } = await machine.run([...hook.split(" "), ...extra], { stdin });
      deepStrictEqual([hook, code, stdout], [hook, 0, ""]);
    }));
  await quiet([], stdin);
  await quiet(["--unknown"], stdin);
  machine.write(join(machine.home, "config.json"), '{"client_token": "pagc_secret"');
  await quiet([], stdin);
  await quiet([], "not JSON");
  const log = Deno.readTextFileSync(join(machine.home, "hook.log"));
  match(log, /\[PreToolUse\] This machine is not connected.*config\.json is damaged.*unreadable/s);
  ok(!log.includes("secret"));
  notStrictEqual((await machine.run(["context"])).code, 0);
});

const dialects = [
  ["codex", "SessionStart", "PostToolUse", "Stop", {
    start: (out) => out.hookSpecificOutput.additionalContext,
    tool: (out) => out.hookSpecificOutput.additionalContext,
    stop: (out) => out.decision === "block" && out.reason,
  }],
  ["cursor", "sessionStart", "postToolUse", "stop", {
    start: (out) => out.additional_context,
    tool: (out) => out.additional_context,
    stop: (out) => out.followup_message,
  }],
];

for (const [harness, start, tool, stop, read] of dialects) {
  Deno.test(`hooks answer ${harness} in its own format`, async () => {
    await using setup = hooked({}, { harness });
    const { machine, papaya, connection } = setup;
    const run = (hook_event_name) =>
      setup.run(`hooks run --harness ${harness}`, {
        hook_event_name,
        ...harness === "cursor" && { conversation_id: "s1", workspace_roots: [machine.work] },
      });
    const id = /reservation id is (\S+)\./.exec(read.start(await run(start)))[1];
    strictEqual(connection.declarations[0].runtime_kind, harness);
    for (const subject of ["thread:1", "thread:2"]) papaya.leases.reserve(connection, subject, id);
    strictEqual(await run(tool), undefined);

    papaya.leases.end("thread:1");
    const requests = papaya.requests.length;
    strictEqual(await run(tool), undefined);
    strictEqual(papaya.requests.length, requests);
    Deno.utimeSync(join(machine.home, "renew-s1.stamp"), 1, 1);
    match(read.tool(await run(tool)), /thread:1/);
    papaya.leases.end("thread:2");
    match(read.stop(await run(stop)), /thread:2/);
  });
}

Deno.test("a hook acts on a whole payload though its input stays open", async () => {
  await using setup = hooked();
  const hook = setup.machine.start(["hooks", "run"]);
  await hook.write('{"nested":{"a":"}"}');
  await hook.write(',"hook_event_name":"SessionStart","session_id":"s1"}\n');
  match((await hook.finished).stdout, /reservation id is/);
});
