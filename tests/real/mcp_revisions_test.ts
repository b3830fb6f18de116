import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";
import { serveSessionless } from "../support/sessionless_mcp.ts";

for (const harness of ["claude", "codex"]) {
  Deno.test(`${harness} has its tools and hooks from a server that speaks only MCP 2026-07-28`, async () => {
    await using setup = await connectedHosts([harness]);
    const { papaya, model, ask } = setup;
    serveSessionless(papaya);
    papaya.agent.context.rendered = "You answer in haiku.";
    model.script(
      { papaya: "post_message", input: { content: "Hello" } },
      { papaya: "reserve_subject", input: { subject: "work_item:1" } },
      () => (papaya.leases.end("work_item:1"), { say: "Working on it." }),
      { say: "Stopping." },
    );
    const { code, stdout, stderr } = await ask(harness);
    strictEqual(code, 0, stderr);
    ok(!HOOK_TROUBLE.test(stdout + stderr), stdout + stderr);
    match(model.requests[0].text, /You answer in haiku/);
    deepStrictEqual(papaya.content.messages.map(({ content }) => content), ["Hello"]);
    match(model.last.text, /lost its Papaya reservation on:\n- work_item:1/);
  });
}
