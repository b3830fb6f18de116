import { match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { liveProcesses } from "../../src/lib/process_tree.ts";
import { until } from "../../tools/machine.ts";
import { connectedHosts } from "../support/connected_hosts.ts";
import { McpHost } from "../support/mcp_host.ts";
import { openTerminal } from "../support/terminal.ts";

Deno.test("after /quit, a reply goes to the next session though Codex's daemon keeps the old one", async () => {
  await using setup = await connectedHosts(["codex"]);
  const { machine, papaya, model } = setup;
  await using cleanup = new AsyncDisposableStack();
  // The daemon runs from this machine's home, and leaves the terminal's process group.
  cleanup.defer(async () => {
    for (const { pid, command } of await liveProcesses()) {
      if (command.startsWith(machine.userHome)) Deno.kill(pid, "SIGKILL");
    }
  });
  // With any setting on its command line, Codex would use no daemon.
  Deno.writeTextFileSync(
    join(machine.userHome, ".codex/config.toml"),
    '\n[plugins."papaya@papaya-agent-client".mcp_servers.papaya]\ndefault_tools_approval_mode = "approve"\n',
    { append: true },
  );
  model.script({ papaya: "post_message", input: { content: "Which database?" } }, {
    say: "I have asked.",
  });
  await using terminal = await openTerminal(machine, ["codex", "Ask the team"]);
  /** Codex ignores keys for a moment after a screen appears, and takes fast ones for a paste. */
  const pressUntil = (keys, pattern) =>
    until(async () => {
      if (pattern.test(await terminal.tmux("capture-pane", "-pJ"))) return true;
      for (const key of keys) await terminal.press(key);
    });
  await terminal.shows(/Trust all and continue/);
  await pressUntil(["2"], /› 2\. Trust all|I have asked/);
  await pressUntil(["Enter"], /I have asked/);
  const [{ pid }] = JSON.parse((await machine.run(["sessions", "--json"])).stdout);
  await terminal.press("/quit");
  await pressUntil(["Enter"], /Disconnected.*\[exit 0\]/s);
  strictEqual((await machine.run(["sessions", "--json"])).stdout, "[]\n");

  papaya.events.mention({
    subject: `thread:${papaya.content.messages[0].id}`,
    text: "Use Postgres.",
  });
  const next = await McpHost.open(machine, ["--harness", "codex"]);
  match(await next.call("papaya_inbox"), /> Use Postgres/);
  ok((await liveProcesses()).some((each) => each.pid === pid), "the old pass-through had ended");
});
