import { resolveConnection } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import { Actors, workspaceApiOf } from "../../../mcp/tools/actor.ts";
import { DISCOVERY, type Gate, serviceTools } from "../../../mcp/tools/service_tools.ts";
import { choose, workspacesIn } from "../../../signin/choose.ts";
import { userApi } from "../../../signin/user_session.ts";
import { defineCommand } from "../../command.ts";
import { agentsHere } from "../account/agents_here.ts";
import { modeFlags, requireOneMode } from "./mode.ts";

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
      const [workspaces, { serveTools, personTools }] = await Promise.all([
        userApi(world).workspaces(),
        loadServer(),
      ]);
      const { id } = await choose(workspacesIn(workspaces), { wanted: flags.workspace });
      return await serveTools(personTools(world, id, "logReaders"), flags.readOnly);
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
