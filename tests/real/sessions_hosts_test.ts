import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { until } from "../../tools/machine.ts";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";

const subject = "work_item:1";

for (const harness of ["claude", "codex"]) {
  Deno.test(`${harness}, set up by connect, has the persona, the rules and the leases`, async () => {
    await using setup = await connectedHosts([harness]);
    const { papaya, model, ask } = setup;
    papaya.agent.context.rendered = "You answer in haiku.";
    papaya.agent.context.rules = [{
      id: "r1",
      text: "Stay silent.",
      enforce: { deny_tool: "post_*" },
    }];
    model.script(
      { papaya: "post_message", input: { content: "Hello" } },
      { papaya: "reserve_subject", input: { subject } },
      { papaya: "reserve_subject", input: { subject: "thread:kept" } },
      () => (papaya.leases.end(subject), { say: "Working on it." }),
      { say: "Stopping." },
    );
    const { code, stdout, stderr } = await ask(harness);
    strictEqual(code, 0, stderr);
    ok(!HOOK_TROUBLE.test(stdout + stderr), stdout + stderr);

    const [first] = model.requests;
    match(first.text, /You are acting as .*You answer in haiku/s);
    ok(first.text.includes(papaya.leases.history[0].sessionId));
    match(model.last.results[0], /Blocked by agent rule \[r1\]: Stay silent/);
    deepStrictEqual(papaya.mcp.calls.map(({ name }) => name), [
      "reserve_subject",
      "reserve_subject",
    ]);
    match(model.last.text, /lost its Papaya reservation on:\n- work_item:1/);
    await until(() => !papaya.leases.on("thread:kept"));
    strictEqual(papaya.leases.history.at(-1).change, "holder");
  });

  Deno.test(`${harness} shows no hook error when signed out, and the model is told to connect`, async () => {
    await using setup = await connectedHosts([harness]);
    const { machine, model, ask } = setup;
    strictEqual((await machine.run(["logout"])).code, 0);
    model.script({ shell: "true" }, { papaya: "papaya_status" });
    const { code, stdout, stderr } = await ask(harness);
    strictEqual(code, 0, stderr);
    ok(!HOOK_TROUBLE.test(stdout + stderr), stdout + stderr);
    match(model.last.results[1], /Run papaya-agent connect/);
  });
}

Deno.test("a hook that does fail would be seen by these tests", async () => {
  await using setup = await connectedHosts(["claude"]);
  const { stdout } = await setup.ask("claude", { env: { PAPAYA_AGENT_BIN: "/bin/false" } });
  match(stdout, HOOK_TROUBLE);
});

Deno.test("Claude Code gets the context again after compaction, under the same reservation id", async () => {
  await using setup = await connectedHosts(["claude"]);
  const { papaya, model, ask } = setup;
  papaya.agent.context.rendered = "You answer in haiku.";
  const id = crypto.randomUUID();
  model.script({ shell: "echo id=$PAPAYA_SESSION_ID" });
  await ask("claude", { flags: ["--session-id", id] });
  const reservation = /id=(\S+-i-\w+)/.exec(model.last.results[0])[1];
  const { stdout } = await ask("claude", { prompt: "/compact", flags: ["--resume", id] });
  ok(!HOOK_TROUBLE.test(stdout), stdout);
  match(stdout, new RegExp(`SessionStart:compact.*You answer in haiku.*${reservation}`));
});

Deno.test("the plugin is valid for Claude Code, in the repository and as written", async () => {
  await using setup = await connectedHosts(["claude"]);
  const { machine } = setup;
  for (const folder of [join(import.meta.dirname, "../../plugin"), join(machine.home, "plugin")]) {
    const { code, stdout } = await machine.run(["plugin", "validate", "--strict", folder], {
      program: "claude",
    });
    strictEqual(code, 0, stdout);
  }
});

for (const harness of ["claude", "codex"]) {
  Deno.test(`in ${harness} a read-only proxy replaces the plugin, and the plugin replaces it`, async () => {
    await using setup = await connectedHosts([harness]);
    const { model, ask, connect } = setup;
    const mayPost = async () => {
      await ask(harness, { approve: false, env: { ENABLE_TOOL_SEARCH: "false" } });
      const tools = model.last.tools.filter((name) => name.includes("papaya"));
      ok(tools.length);
      return tools.filter((name) => name.endsWith("post_message")).length;
    };
    await connect(harness, "--install", "--via-proxy", "--read-only");
    strictEqual(await mayPost(), 0);
    await connect(harness, "--install");
    strictEqual(await mayPost(), 1);
  });
}
