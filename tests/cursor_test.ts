/** Cursor's documented behaviour, played by the tests. Cursor itself is never run. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { ROOT } from "../tools/build.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { eventIdsIn, pendingIn, post } from "./support/sessions.ts";

async function hook(machine, command, payload) {
  const stdin = JSON.stringify({ conversation_id: "c1", cursor_version: "3.7", ...payload });
  const { code, stdout, stderr } = await machine.run(command.split(" "), { stdin });
  strictEqual(code, 0, stderr);
  return stdout;
}

for (const command of ["hooks run", "inbox hook --event stop"]) {
  Deno.test(`${command} keeps a reply for a turn that Cursor will continue`, async () => {
    await using setup = connectedMachine({}, { harness: "cursor" });
    const { machine, papaya } = setup;
    const host = await McpHost.open(machine, ["--harness", "cursor", "--plugin"]);
    const { id } = papaya.events.mention({ subject: await post(host) });
    await pendingIn(host, 1);
    const stop = (status) =>
      hook(machine, `${command} --harness cursor`, { hook_event_name: "stop", status });
    deepStrictEqual([await stop("aborted"), await stop("error")], ["", ""]);
    deepStrictEqual(eventIdsIn(JSON.parse(await stop("completed")).followup_message), [id]);
  });
}

Deno.test("the stop hook lifts Cursor's limit of five follow-ups", () => {
  const { hooks } = JSON.parse(readText(join(ROOT, "plugin/cursor/hooks.json")));
  strictEqual(hooks.stop[0].loop_limit, null);
});

Deno.test("Claude Code's plugin offers nothing when Cursor has imported it", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const toolsFor = async (name, harness) => {
    const host = new McpHost(machine, ["--harness", harness, "--plugin"]);
    const hello = { protocolVersion: "2025-11-25", capabilities: {} };
    ok((await host.request("initialize", { ...hello, clientInfo: { name, version: "1" } })).result);
    return await host.toolNames().finally(() => host.close());
  };
  for (const name of ["cursor-vscode", "Cursor"]) {
    deepStrictEqual(await toolsFor(name, "claude"), []);
  }
  for (const hook_event_name of ["sessionStart", "SessionStart"]) {
    strictEqual(await hook(machine, "hooks run --harness claude", { hook_event_name }), "");
  }
  strictEqual(readText(join(machine.home, "hook.log")), undefined);

  match(String(await toolsFor("claude-code", "claude")), /whoami/);
  match(String(await toolsFor("cursor-vscode", "cursor")), /whoami/);
});
