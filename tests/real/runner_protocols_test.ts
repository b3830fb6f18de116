import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { join as shellWords } from "shlex";
import { exists, readText } from "../../src/lib/files.ts";
import { NOWHERE, until } from "../../tools/machine.ts";
import { HELD, realRunner } from "../support/real_runner.ts";
import { openTerminal } from "../support/terminal.ts";

const DONE = { kind: "done" };
const passing = (fault, more = {}) => ({ kind: "passing_fault", fault, ...more });
const final = (fault) => ({ kind: "final_fault", fault });
const count = (text, part) => text.split(part).length - 1;
const isHeld = ({ machine }) => until(() => exists(join(machine.work, "held")));
/** A command that never ends, and that no other test runs. */
const endless = () => `tail -f -s 1000.${crypto.getRandomValues(new Uint32Array(1))} a.txt`;

const isSaved = async ({ machine }, text) =>
  (await machine.run(["-rqF", text, machine.userHome], { program: "grep" })).code === 0;

const RESET = Math.floor(Date.now() / 1000) + 3600;
const api = (status, type, message = "No.") => ({ status, body: { error: { type, message } } });

const FAULTS = {
  claude: [
    [api(429, "rate_limit_error"), passing("rate_limit")],
    [api(529, "overloaded_error"), passing("capacity")],
    [
      {
        ...api(429, "rate_limit_error"),
        headers: {
          "anthropic-ratelimit-unified-status": "rejected",
          "anthropic-ratelimit-unified-reset": String(RESET),
          "anthropic-ratelimit-unified-representative-claim": "five_hour",
        },
      },
      passing("usage_limit", { retryAt: RESET * 1000 }),
      { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_OAUTH_TOKEN: "scripted-token" },
    ],
    [api(401, "authentication_error"), passing("signed_out")],
    [{}, passing("offline"), { ANTHROPIC_BASE_URL: NOWHERE }],
    [{ say: "Half", cut: true }, passing("broken_stream")],
    [
      api(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
      final("failed"),
    ],
    [{ say: "No.", stop: "refusal" }, final("refused")],
  ],
  codex: [
    [api(429, "rate_limit"), passing("rate_limit")],
    [{ fail: { code: "server_is_overloaded" } }, passing("capacity")],
    [
      {
        ...api(429, "usage_limit_reached"),
        headers: {
          "x-codex-primary-used-percent": "100",
          "x-codex-primary-reset-at": String(RESET),
        },
      },
      passing("usage_limit", { retryAt: RESET * 1000 }),
    ],
    [api(401, "invalid_key"), passing("signed_out")],
    [{ say: "Half", cut: true }, passing("broken_stream")],
    [{ fail: { code: "context_length_exceeded" } }, final("failed")],
    [{ fail: { code: "cyber_policy", message: "No." } }, final("refused")],
  ],
};

for (const host of ["claude", "codex"]) {
  Deno.test(`${host}'s faults each have their cause`, async () => {
    await using rig = await realRunner(host, { sandbox: false });
    for (const [step, expected, env] of FAULTS[host]) {
      rig.model.otherwise = step;
      const { cause, exitCode, summary } = await rig.start({ env: { ...rig.setting.env, ...env } })
        .result;
      deepStrictEqual(cause, expected, `${JSON.stringify(cause)} for ${summary}`);
      ok(exitCode > 0 && summary);
    }
  });

  Deno.test(`${host} takes a message sent during a command at its next step`, async () => {
    await using rig = await realRunner(host);
    const { model } = rig;
    model.script({ shell: HELD }, { say: "Changed course." });
    const run = rig.start();
    await isHeld(rig);
    const taken = run.send("Stop, wrong approach.");
    rig.letGo();

    strictEqual(await taken, true);
    const { cause, summary } = await run.result;
    deepStrictEqual([cause, summary, model.requests.length], [DONE, "Changed course.", 2]);
    strictEqual(count(model.last.text, "wrong approach"), 1);
    strictEqual(await run.send("Too late."), false);
  });

  Deno.test(`${host} answers or leaves each message that is sent as it finishes`, async () => {
    await using rig = await realRunner(host, { sandbox: false });
    const { model } = rig;
    const moments = {
      "before the host is up": (run) => run.send("Late word."),
      "during the last reply": async (run) => {
        const asked = Promise.withResolvers();
        model.script(() => (asked.resolve(run.send("Late word.")), { say: "Done." }));
        return await asked.promise;
      },
      "at the last words": async (run) => {
        const said = Promise.withResolvers();
        run.progress.push =
          () => (run.progress.push = () => {}, said.resolve(run.send("Late word.")));
        return await said.promise;
      },
    };
    for (const [moment, send] of Object.entries(moments)) {
      const run = rig.start();
      const taken = await send(run);
      deepStrictEqual((await run.result).cause, DONE);
      ok(taken || moment === "at the last words", moment);
      strictEqual(count(model.last.text, "Late word."), Number(taken), moment);
    }
  });

  Deno.test(`${host}, killed, leaves no command running, and resumes with what it took`, async () => {
    await using rig = await realRunner(host, { sandbox: false });
    const { model, machine, setting } = rig;
    const command = endless();
    model.script({ shell: command });
    const first = rig.start();
    await until(() => rig.isRunning(command));
    // Claude Code saves a moment later.
    await until(() => first.progress.length && isSaved(rig, command));
    const missed = first.send("Never taken.");
    Deno.kill(first.pid, "SIGKILL");
    const { cause, progressed } = await first.result;
    deepStrictEqual([cause, progressed, await missed], [passing("host_crashed"), true, false]);
    strictEqual(await rig.isRunning(command), false);

    const { conversation } = first;
    model.script({ shell: HELD }, { hang: true });
    const second = rig.start({ conversation });
    await isHeld(rig);
    const taken = second.send("Taken once.");
    rig.letGo();
    strictEqual(await taken, true);
    Deno.kill(second.pid, "SIGKILL");
    await second.result;

    model.steps = [];
    machine.write(setting.contextFile, "You are now a pirate.");
    const third = rig.start({ conversation });
    deepStrictEqual([(await third.result).cause, third.conversation], [DONE, conversation]);
    const shown = ["Never taken.", "Taken once.", "now a pirate"];
    deepStrictEqual(shown.map((part) => count(model.last.text, part)), [0, 1, 1]);
  });

  Deno.test(`${host} stops in mid-command, and its conversation goes on later`, async () => {
    await using rig = await realRunner(host);
    const { model } = rig;
    const command = endless();
    model.script({ shell: command });
    const run = rig.start({ prompt: "The first prompt." });
    await until(() => rig.isRunning(command));
    const missed = run.send("Never taken.");
    run.stop();
    const { costUsd } = await run.result;
    deepStrictEqual([await missed, await rig.isRunning(command)], [false, false]);
    strictEqual(costUsd, host === "claude" ? 0.006 : undefined);
    strictEqual(model.requests.length, 1);

    deepStrictEqual((await rig.start({ conversation: run.conversation }).result).cause, DONE);
    const shown = ["The first prompt.", "Never taken."];
    deepStrictEqual(shown.map((part) => count(model.last.text, part)), [1, 0]);
    ok(model.last.text.includes(command));
  });

  Deno.test(`${host} resumes under today's sandbox, not that of the earlier run`, async () => {
    await using rig = await realRunner(host);
    const outside = join(rig.machine.userHome, "outside");
    const open = rig.start({ policy: undefined });
    await open.result;
    rig.model.script({ shell: "touch inside ../outside" });
    const run = rig.start({ conversation: open.conversation });
    await run.result;
    strictEqual(run.conversation, open.conversation);
    deepStrictEqual([join(rig.machine.work, "inside"), outside].map(exists), [true, false]);
  });

  Deno.test(`a person opens ${host}'s conversation in a terminal, in the job's sandbox`, async () => {
    await using rig = await realRunner(host, { trusted: true });
    const { machine, model } = rig;
    model.script({ say: "Earlier words." });
    const run = rig.start({ policy: undefined });
    await run.result;

    const { argv, env } = await rig.runner.openCommand(rig.setting, run.conversation);
    const variables = Object.entries({ ...rig.setting.env, ...env })
      .flatMap(([name, value]) => value === undefined ? [] : `${name}=${value}`);
    const script = machine.script("open", `exec ${shellWords(["env", ...variables, ...argv])}`);
    await using terminal = await openTerminal(machine, [script]);
    if (host === "codex") {
      await terminal.shows(/Open restricted/);
      await terminal.submit(async () => !/Open restricted/.test(await terminal.shows(/\S/)));
    }
    await terminal.shows(/Earlier words\./);
    model.script({ shell: "touch inside ../outside" }, { papaya: "whoami" }, { say: "Touched." });
    await terminal.press("Carry on");
    await terminal.shows(/Carry on/);
    await terminal.submit(() => model.requests.length > 1);
    await terminal.shows(/Touched\./);
    const names = ["inside", "../outside"];
    deepStrictEqual(names.filter((name) => exists(join(machine.work, name))), ["inside"]);
    match(model.last.results[1], new RegExp(rig.connection.id));
  });

  Deno.test(`${host} tells each command's status and last lines, however long they are`, async () => {
    await using rig = await realRunner(host, { lineLimit: 20_000 });
    const { contextFile } = rig.setting;
    rig.model.script(
      { shell: "seq 30; sh -c 'exit 3'" },
      { shell: "seq 100000" },
      { shell: `touch ${contextFile}` },
      { shell: "true" },
    );
    const run = rig.start();
    deepStrictEqual((await run.result).cause, DONE);
    const ends = run.progress.filter(({ output }) => output);
    match(ends[0].text, /^Exit 3: seq 30; sh -c/);
    deepStrictEqual(ends[0].output, Array.from({ length: 10 }, (_, at) => String(21 + at)));
    deepStrictEqual(ends.at(-2), {
      text: `Exit 1: touch ${contextFile}`,
      output: [`touch: cannot touch '${contextFile}': Read-only file system`],
    });
    strictEqual(run.outputs.filter((output) => output.includes("Read-only")).length, 1);
    deepStrictEqual(ends.at(-1), { text: "Exit 0: true", output: [] });
  });

  Deno.test(`${host} is refused what it asks for, even in a line too long to hold`, async () => {
    await using rig = await realRunner(host, { lineLimit: 20_000 });
    const { machine, model } = rig;
    const outside = join(machine.userHome, "outside");
    const long = "x".repeat(30_000);
    const patch = `*** Begin Patch\n*** Add File: ${outside}\n+${long}\n*** End Patch`;
    const escalated = { sandbox_permissions: "require_escalated", justification: long };
    const asks = {
      claude: [
        { tool: "Write", input: { file_path: outside, content: long } },
        { shell: "curl -s http://registry.invalid/" },
      ],
      codex: [
        { shell: `apply_patch <<'END'\n${patch}\nEND` },
        { shell: "touch ../outside", input: escalated },
      ],
    };
    model.script(...asks[host]);
    const run = rig.start();
    deepStrictEqual((await run.result).cause, DONE);
    deepStrictEqual(run.denials, [
      { kind: "write", target: outside },
      host === "claude"
        ? { kind: "host", target: "registry.invalid" }
        : { kind: "tool", target: "commandExecution" },
    ]);
    strictEqual(exists(outside), false);
  });
}

Deno.test("Codex keeps a command inside the sandbox though the user's rules allow it", async () => {
  await using rig = await realRunner("codex");
  const { machine, model } = rig;
  const rule = 'prefix_rule(pattern=["touch"], decision="allow")\n';
  machine.write(join(machine.userHome, ".codex/rules/default.rules"), rule);
  const path = join(machine.userHome, ".codex/config.toml");
  machine.write(path, `approvals_reviewer = "auto_review"\n${readText(path)}`);
  const escalated = { sandbox_permissions: "require_escalated", justification: "Please" };
  model.script(
    { shell: "touch inside ../outside" },
    { shell: "touch ../outside", input: escalated },
    { shell: "mkdir ../outside", input: escalated },
    { shell: "mkdir -p build/x && rm -r build" },
  );
  await rig.start().result;
  const names = ["inside", "../outside", "build"];
  deepStrictEqual(names.filter((name) => exists(join(machine.work, name))), ["inside"]);
});

Deno.test("Codex waits for a background build, and ends without its server", async () => {
  await using rig = await realRunner("codex");
  const [server, soon] = [endless(), { yield_time_ms: 250 }];
  rig.model.script(
    { shell: server, input: soon },
    { shell: `${HELD}; echo BUILT`, input: soon },
    ({ results }) => {
      rig.letGo();
      const session_id = Number(/session ID (\d+)/.exec(results[1])[1]);
      return { tool: "write_stdin", input: { session_id, yield_time_ms: 30_000 } };
    },
  );
  deepStrictEqual((await rig.start().result).cause, DONE);
  match(rig.model.last.results[2], /BUILT/);
  strictEqual(await rig.isRunning(server), false);
});

Deno.test("Claude Code waits for a background build, and ends without its server", async () => {
  await using rig = await realRunner("claude");
  const [server, input] = [endless(), { run_in_background: true }];
  rig.model.script(
    { shell: server, input },
    { shell: `${HELD}; touch built`, input },
    { say: "The build is under way." },
    { say: "WAIT" },
    { say: "It builds." },
    { say: "DONE" },
  );
  const run = rig.start();
  await until(() => rig.model.requests.length === 4);
  match(rig.model.last.text, /still running in the background:\n- tail.*\n- touch held/);
  await until(() => rig.isRunning(server));
  rig.letGo();

  const { cause, summary } = await run.result;
  deepStrictEqual([cause, summary, rig.model.requests.length], [DONE, "It builds.", 6]);
  ok(exists(join(rig.machine.work, "built")));
  strictEqual(await rig.isRunning(server), false);
});

Deno.test("Claude Code stops at the cost limit of this run, whatever earlier ones cost", async () => {
  await using rig = await realRunner("claude", { sandbox: false });
  rig.model.otherwise = { shell: "true" };
  let conversation;
  for (const requests of [2, 4]) {
    const run = rig.start({ conversation, maxCostUsd: 0.01 });
    const { cause, costUsd } = await run.result;
    deepStrictEqual([cause, costUsd], [final("cost_limit"), 0.012]);
    strictEqual(rig.model.requests.length, requests);
    conversation = run.conversation;
  }
});
