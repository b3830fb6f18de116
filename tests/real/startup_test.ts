/** Real Claude Code, whose second session is answered from the first one's handshake. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";

const PREFIX = "mcp__plugin_papaya_papaya__";

/** Runs a session, and returns the model's first request, with Papaya's tools by their own names. */
async function session({ ask, model }, env = {}) {
  const earlier = model.requests.length;
  const { code, stdout, stderr } = await ask("claude", {
    env: { ENABLE_TOOL_SEARCH: "false", ...env },
  });
  strictEqual(code, 0, stderr);
  ok(!HOOK_TROUBLE.test(stdout), stdout);
  const { text, tools } = model.requests[earlier];
  return { text, tools: tools.flatMap((name) => name.split(PREFIX)[1] ?? []) };
}

Deno.test("Claude Code's model gets changed tools and instructions, another agent's, and word of a revoked token", async (t) => {
  await using setup = await connectedHosts(["claude"]);
  const { papaya, model, connect } = setup;
  papaya.agent.context.rendered = "You write prose.";
  ok((await session(setup)).tools.includes("whoami"));

  await t.step("a new tool and a new persona", async () => {
    papaya.mcp.addTools({ name: "brand_new", run: () => "It ran." });
    papaya.agent.context.rendered = "You write verse.";
    // So that the host is ready for the model before Papaya has answered.
    papaya.settings.latencyMs = 150;
    model.script({ papaya: "brand_new" });
    const { text, tools } = await session(setup);
    match(text, /out of date\. These replace them:.*You write verse/s);
    ok(tools.includes("brand_new"));
    match(model.last.results[0], /It ran/);
  });

  await t.step("another agent", async () => {
    const planner = papaya.directory.addAgent("Planner");
    planner.context.rendered = "You make plans.";
    await connect("claude", "--agent", "planner", "--no-install");
    model.script({ papaya: "whoami" });
    const { text } = await session(setup);
    deepStrictEqual([/You make plans/.test(text), /You write/.test(text)], [true, false]);
    match(model.last.results[0], /"planner"/);
  });

  await t.step("a revoked token", async () => {
    for (const connection of papaya.directory.connections) papaya.directory.revoke(connection);
    const { text, tools } = await session(setup);
    match(text, /tools are unavailable.*Run papaya-agent connect/);
    deepStrictEqual(tools, ["papaya_status"]);
  });
});
