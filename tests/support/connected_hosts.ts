/** The real Claude Code or Codex on a scratch machine, set up by `connect` alone. */

import { strictEqual } from "node:assert";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";
import { fill, scriptedHosts } from "./scripted_hosts.ts";

/** How either host reports a hook that did not succeed. */
export const HOOK_TROUBLE =
  /"outcome":"(?!success)|hook(: \w+)? (failed|error|problem)|hook_\w*error/i;

const PLUGIN = "papaya@papaya-agent-client";

export async function connectedHosts(harnesses: string[], install = "--install") {
  const stack = new AsyncDisposableStack();
  // With no listener on call, routing would give every reply to the hosted agent.
  const papaya = stack.use(startPapaya({ routing: false }));
  const machine = new Machine({ PAPAYA_API_URL: papaya.url });
  const model = stack.use(await scriptedHosts(machine, harnesses, { trusted: true }));
  stack.use(machine);
  model.claudePrefix = "mcp__plugin_papaya_papaya__";
  await fill(machine, { "README.md": "A project\n" });

  const connect = async (harness, ...flags) => {
    const stdin = `${papaya.user.email}\n${papaya.user.password}\n`;
    const args = ["connect", "--password", "--harness", harness, ...flags];
    const { code, stderr } = await machine.run(args, { stdin });
    strictEqual(code, 0, stderr);
  };
  for (const harness of harnesses) await connect(harness, install);

  /** Starts one turn, with the approvals that a person would give. */
  const start = (harness, { prompt = "Go", flags = [], env = {}, approve = true } = {}) => {
    const approval = `plugins.${PLUGIN}.mcp_servers.papaya.default_tools_approval_mode="approve"`;
    const args = harness === "claude"
      ? [
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--include-hook-events",
        "--allowedTools=Bash,mcp__plugin_papaya_papaya",
      ]
      : ["exec", "--dangerously-bypass-hook-trust", ...approve ? ["-c", approval] : []];
    return machine.start([...args, ...flags], {
      program: harness,
      stdin: prompt ?? undefined,
      env,
    });
  };
  return {
    papaya,
    machine,
    model,
    connect,
    start,
    ask: (harness, options?) => start(harness, options).finished,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
