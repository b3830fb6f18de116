import { agentByRef } from "../../../agent/agents.ts";
import { readAgents } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import { usageError } from "../../../lib/errors.ts";
import { defineCommand } from "../../command.ts";

export const personaPrompt = defineCommand({
  name: "mcp persona-prompt",
  summary: "Print an instruction that keeps a model to one agent of mcp --multi-agent",
  examples: ["mcp persona-prompt --agent scout"],
  flags: { agent: { value: "REF", help: "The agent to keep to (required)" } },

  run({ agent }, world) {
    if (agent === undefined) {
      throw usageError("--agent is required.", "papaya-agent mcp list-agents shows the refs.");
    }
    const { ref } = agentByRef(readAgents(homeOf(world)).agents, agent);
    world.stdout.line(
      `In Papaya you act as ${ref} and as nobody else: give agent_ref: "${ref}" ` +
        "in every call to a papaya_* tool that takes one.",
    );
  },
});
