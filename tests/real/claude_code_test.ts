/** A session and a job that use no shell, git or sandbox, so that they run on Windows too. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { launcherName, launcherScript, systemProgram } from "../../src/lib/platform.ts";
import { callerIn, sessionOf } from "../../src/sessions/registry.ts";
import { DIST } from "../../tools/build.ts";
import { until } from "../../tools/machine.ts";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";
import { needs } from "../support/needs.ts";
import { realListener } from "../support/real_listener.ts";

Deno.test("after connect, doctor is content, and a session has its persona, tools and hooks", async () => {
  await using setup = await connectedHosts(["claude"]);
  const { papaya, machine, model, ask } = setup;
  const { checks } = JSON.parse((await machine.run(["doctor", "--json"])).stdout);
  const ofClaude = checks.filter(({ check }) => check === "claude");
  ok(ofClaude.length && ofClaude.every(({ status }) => status === "ok"), JSON.stringify(ofClaude));

  papaya.agent.context.rendered = "You answer in haiku.";
  model.script(
    { papaya: "post_message", input: { content: "Hello" } },
    { papaya: "reserve_subject", input: { subject: "thread:1" } },
  );
  const { code, stdout, stderr } = await ask("claude");
  strictEqual(code, 0, stderr);
  doesNotMatch(stdout + stderr, HOOK_TROUBLE);
  match(model.requests[0].text, /You answer in haiku/);
  deepStrictEqual(papaya.mcp.calls.map(({ name }) => name), ["post_message", "reserve_subject"]);
  // The hook and the server are two processes, which must agree on the session.
  ok(model.requests[0].text.includes(papaya.leases.history[0].sessionId));
  await until(() => !papaya.leases.on("thread:1"));
});

Deno.test("a job edits a file in place and reports, and its follow-up resumes it", async () => {
  await using rig = await realListener("claude", { "add.js": "(a, b) => a - b\n" });
  const { papaya, machine, model } = rig;
  const flags = ["--no-worktrees", "--no-sandbox"];
  const { subject } = papaya.events.assign({ text: "add() subtracts" });
  const file_path = join(machine.work, "add.js");
  model.script(
    { tool: "Read", input: { file_path } },
    { tool: "Edit", input: { file_path, old_string: "a - b", new_string: "a + b" } },
    { papaya: "papaya_finish", input: { outcome: "done", summary: "It adds now." } },
  );
  match(await rig.work(flags), /Editing .*add\.js[^]*succeeded/);
  strictEqual(readText(file_path), "(a, b) => a + b\n");
  match(papaya.seen.on(subject).join("\n"), /^comment: It adds now\./m);
  deepStrictEqual(papaya.leases.active(), []);

  papaya.events.comment({ subject, text: "And negative numbers?" });
  await rig.work(flags);
  match(model.last.text, /add\(\) subtracts[^]*It adds now\.[^]*And negative numbers\?/);
});

Deno.test("a launcher in an awkward folder serves the hooks, under the host's own process id", async () => {
  await using setup = await connectedHosts(["claude"], "--no-install");
  const { papaya, machine, model } = setup;
  const launcher = join(machine.userHome, "R&D (x86)", launcherName("papaya-agent"));
  machine.write(launcher, launcherScript(Deno.execPath(), join(DIST, "main.js")), 0o755);
  machine.env.PAPAYA_AGENT_BIN = launcher;
  await setup.connect("claude", "--install");
  const doctor = await machine.run(["doctor"]);
  strictEqual(doctor.code, 0, doctor.stdout);

  papaya.agent.context.rendered = "You answer in haiku.";
  let session;
  model.script({ papaya: "papaya_session" }, () => {
    session = sessionOf(machine.home, callerIn({ CLAUDE_PID: String(host.pid) }));
    return { say: "Done." };
  });
  const host = setup.start("claude");
  doesNotMatch((await host.finished).stdout, HOOK_TROUBLE);
  match(model.requests[0].text, /You answer in haiku/);
  ok(session);
});

needs("Windows").test("a job may use PowerShell, which is the host's only shell here", async () => {
  await using rig = await realListener("claude");
  const { papaya, machine, model } = rig;
  // Wine's PowerShell runs nothing, but whether the host may start it is all that we decide.
  machine.addToPath(systemProgram("WindowsPowerShell/v1.0/powershell.exe"));
  papaya.events.assign();
  model.script({ tool: "PowerShell", input: { command: "npm test" } });
  const printed = await rig.work(["--no-worktrees", "--no-sandbox"]);
  match(printed, /\$ npm test\n.*Exit 0: npm test/);
  deepStrictEqual(model.last.results, ["(PowerShell completed with no output)"]);
});
