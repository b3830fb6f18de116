import { isInJob } from "../../../agent/in_job.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

export const passthrough = defineCommand({
  name: "mcp passthrough",
  summary: "Serve Papaya's tools to a host over stdio",
  details: "Hosts run this. It reads the token from disk, forwards every MCP message to Papaya,\n" +
    "and refuses the calls that the agent's rules deny.",
  examples: ["mcp passthrough", "mcp passthrough --agent scout --harness codex"],
  flags: {
    ...identityFlags,
    noHub: { help: "Bring no replies or new work to this session (also PAPAYA_HUB=0)" },
    channel: { help: "Push events to Claude Code as a channel (also PAPAYA_CHANNEL=1)" },
    plugin: { help: "Stay up when signed out or offline, as the plugin's hooks need" },
  },
  ownsSignals: true,

  async run(flags, world) {
    const { servePassthrough } = isInJob(world.env)
      ? await import("../../../mcp/serve_job.entry.ts")
      : await import("../../../mcp/serve.entry.ts");
    await servePassthrough(world, flags);
  },
});
