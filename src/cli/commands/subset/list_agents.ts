import { readAgents } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import { oneLine } from "../../../lib/text.ts";
import { byRef } from "../../../mcp/tools/actor.ts";
import { defineCommand } from "../../command.ts";

export const listAgents = defineCommand({
  name: "mcp list-agents",
  summary: "List each agent's ref, name and workspace id, separated by tabs",
  examples: ["mcp list-agents"],
  flags: {},

  run(_flags, world) {
    const agents = byRef(readAgents(homeOf(world)).agents);
    if (agents.length === 0) world.stderr.line("No agent is set up. Run papaya-agent connect");
    world.stdout.lines(
      agents.map(({ ref, name, entry }) =>
        [ref, name, entry.workspace_id ?? ""].map((cell) => oneLine(cell)).join("\t")
      ),
    );
  },
});
