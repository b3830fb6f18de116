/** A session and a job that use no shell, git or sandbox, so that they run on Windows too. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { until } from "../../tools/machine.ts";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";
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
    { tool: "Edit", input: { file_path, old_string: " - ", new_string: " + " } },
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
