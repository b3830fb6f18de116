import { resolveConnection } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import type { World } from "../../../lib/world.ts";
import { Actors, workspaceApiOf } from "../../../mcp/tools/actor.ts";
import { type Gate, serviceTools } from "../../../mcp/tools/service_tools.ts";
import type { SubsetTool } from "../../../mcp/tools/result.ts";
import { WorkspaceApi } from "../../../papaya/workspace_api.ts";
import { choose, workspacesIn } from "../../../signin/choose.ts";
import { userApi } from "../../../signin/user_session.ts";
import { defineCommand } from "../../command.ts";
import { agentsHere } from "../account/agents_here.ts";
import { modeFlags, requireOneMode } from "./mode.ts";

/** Hosts give a server little time to list its tools. */
const DISCOVERY = { timeoutMs: 8000 };

export const serve = defineCommand({
  name: "mcp",
  summary: "Serve channels and connected services to an MCP host, over stdio",
  details: "For everything that Papaya offers, use mcp passthrough instead.",
  examples: ["mcp --agent scout --read-only", "mcp --multi-agent", "mcp --user"],
  flags: modeFlags,

  async run(flags, world) {
    requireOneMode(flags, ["agent", "multiAgent", "user"]);
    const home = homeOf(world);
    const actors = new Actors(world);
    const loadServer = () => import("../../../mcp/subset.entry.ts");

    if (flags.multiAgent) {
      agentsHere(home);
      const { serveTools, listAgentsTool, channelTools } = await loadServer();
      const tools = [listAgentsTool(home), ...channelTools(actors)];
      return await serveTools(Promise.resolve(tools), flags.readOnly);
    }
    if (flags.agent === undefined) {
      const [{ services }, { serveTools }] = await Promise.all([
        asPerson(flags.workspace, world),
        loadServer(),
      ]);
      return await serveTools(services, flags.readOnly);
    }
    const connection = resolveConnection(world, { agent: flags.agent });
    const { id } = connection.agent;
    const gate: Gate = async (name, input, signal) =>
      workspaceApiOf(await actors.permitted(id, [name], input), { signal });
    // Asked for first, so that the answer travels while the server loads.
    const services = serviceTools(workspaceApiOf(connection, DISCOVERY), gate, world.stderr);
    const { serveTools, channelTools } = await loadServer();
    await serveTools(services.then((all) => [...all, ...channelTools(actors, id)]), flags.readOnly);
  },
});

/** Resolves once the workspace is settled, without waiting for its tools. */
async function asPerson(
  wanted: string | undefined,
  world: World,
): Promise<{ services: Promise<SubsetTool[]> }> {
  const person = userApi(world);
  const { id } = await choose(workspacesIn(await person.workspaces()), { wanted });
  const gate: Gate = (_name, _input, signal) => new WorkspaceApi(person.http, id, { signal });
  return {
    services: serviceTools(new WorkspaceApi(person.http, id, DISCOVERY), gate, world.stderr),
  };
}
