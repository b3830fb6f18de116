import { runnerChoices } from "../../../hosts/registry.ts";
import { defineCommand } from "../../command.ts";

export const runnerConfig = defineCommand({
  name: "mcp runner-config",
  summary: "Print the MCP settings that pin a job of your own to one connection",
  details: "For Claude Code it prints a file for --mcp-config, to use with --strict-mcp-config.\n" +
    "For Codex it prints one -c value on each line.\n" +
    "It exits 75, which declines the event, if the job belongs to another agent.",
  examples: ["mcp runner-config --harness claude-code", "mcp runner-config --harness codex"],
  flags: {
    harness: { ...runnerChoices, help: "The coding agent that will read it" },
    agent: { value: "REF", help: "Act as this agent instead of the connected one" },
    workingDirectory: { value: "DIR", help: "Where the job runs (the current folder)" },
    inheritUserServers: { help: "Keep your own MCP servers, except those for Papaya" },
  },

  async run(flags, world) {
    const { runnerConfig } = await import("../../../jobs/runner_config.entry.ts");
    world.stdout.lines(await runnerConfig(flags, world));
  },
});
