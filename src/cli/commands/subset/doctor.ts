import { agentByRef, type ConfiguredAgent } from "../../../agent/agents.ts";
import { readAgents, resolveConnection } from "../../../agent/connection.ts";
import { probe } from "../../../doctor/connection_checks.ts";
import { homeOf } from "../../../home/home.ts";
import { isUserError, messageWithHint } from "../../../lib/errors.ts";
import type { World } from "../../../lib/world.ts";
import { byRef, withRole } from "../../../mcp/tools/actor.ts";
import { defineCommand } from "../../command.ts";

export const mcpDoctor = defineCommand({
  name: "mcp doctor",
  summary: "Check each agent's token with Papaya, and report as JSON",
  details: "It exits 0 whatever it finds: read api_status. No token is printed.",
  examples: ["mcp doctor", "mcp doctor --agent scout"],
  flags: { agent: { value: "REF", help: "Check only this agent" } },

  async run({ agent }, world) {
    const { agents } = readAgents(homeOf(world));
    const chosen = agent === undefined ? byRef(agents) : [agentByRef(agents, agent)];
    const reports = await Promise.all(chosen.map(async (each) => ({
      ...withRole(each),
      client_token_updated_at: each.entry.client_token_updated_at ?? null,
      has_client_token: Boolean(each.entry.client_token),
      ...await statusOf(each, world),
    })));
    world.stdout.line(JSON.stringify(reports, null, 2));
  },
});

async function statusOf({ id, ref }: ConfiguredAgent, world: World): Promise<object> {
  try {
    const connection = resolveConnection(world, { agent: id });
    const { identity, error } = await probe(connection, world);
    if (error) throw error;
    return { api_status: "ok", connection_id: identity?.connection?.id ?? null };
  } catch (error) {
    if (!isUserError(error)) throw error;
    world.stderr.line(`${ref}: ${messageWithHint(error)}`);
    return { api_status: `error: ${error.code ?? "failed"}` };
  }
}
