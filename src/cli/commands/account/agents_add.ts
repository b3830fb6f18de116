import { defineCommand } from "../../command.ts";
import { addAgentFlags, setUpAgents } from "./add_agents.ts";

export const agentsAdd = defineCommand({
  name: "agents add",
  summary: "Set up more agents here, or replace an agent's token",
  details: "Picking an agent that is set up already replaces its token; the old one stops working.",
  examples: ["agents add", "agents add --agent scout --working-directory ~/src/web"],
  flags: addAgentFlags,
  run: (flags, world) => setUpAgents(world, flags),
});
