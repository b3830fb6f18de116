import { agentByRef } from "../../../agent/agents.ts";
import { readAgents } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import { installLasting } from "../../../install/installation.ts";
import { findProgram } from "../../../lib/platform.ts";
import { isSameFile } from "../../../lib/paths.ts";
import { PROGRAM } from "../../../lib/self.ts";
import type { World } from "../../../lib/world.ts";
import { byRef } from "../../../mcp/tools/actor.ts";
import { defineCommand } from "../../command.ts";
import { agentsHere } from "../account/agents_here.ts";
import { modeFlags, requireOneMode, serverArgs } from "./mode.ts";

export const printConfig = defineCommand({
  name: "mcp print-config",
  summary: "Print the JSON that adds a smaller server to an MCP host",
  examples: ["mcp print-config --agent scout", "mcp print-config --multi-pinned --read-only"],
  flags: { multiPinned: { help: "One server for each agent set up here" }, ...modeFlags },

  run(flags, world) {
    requireOneMode(flags, ["agent", "multiPinned", "multiAgent", "user"]);
    const { agent, workspace, readOnly } = flags;
    const home = homeOf(world);
    const servers: [name: string, args: string[]][] = [];
    const add = (name: string, ...mode: string[]): void => {
      servers.push([`papaya-${name}`, serverArgs(mode, readOnly)]);
    };

    if (flags.multiAgent) add("agents", "--multi-agent");
    else if (workspace) add(`user-${workspace}`, "--user", "--workspace", workspace);
    else if (flags.user) add("user", "--user");
    else {
      const pinned = agent === undefined
        ? byRef(agentsHere(home))
        : [agentByRef(readAgents(home).agents, agent)];
      for (const { ref } of pinned) add(ref, "--agent", ref);
    }
    const command = commandFor(world);
    const mcpServers = Object.fromEntries(servers.map(([name, args]) => [name, { command, args }]));
    world.stdout.line(JSON.stringify({ mcpServers }, null, 2));
  },
});

/** The bare name can be shared with a team, but is right only where it leads to this program. */
function commandFor(world: World): string {
  const executable = installLasting(world);
  const onPath = findProgram(PROGRAM, world.env, world.cwd);
  return onPath && isSameFile(onPath, executable) ? PROGRAM : executable;
}
