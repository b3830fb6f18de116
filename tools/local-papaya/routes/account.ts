/** Workspaces, agents, connections, and what an agent may learn about itself. @module */

import { found, requiredText } from "../http.ts";
import { contextBundle, whoami } from "../identity.ts";
import { timestamp } from "../settings.ts";
import { asAgent, asAnyone, asUser, type Call, type Routes } from "./route.ts";
import type { Agent } from "../state/directory.ts";

function agentsIn({ world, params }: Call): Agent[] {
  return world.directory.agents.filter(({ workspace }) => workspace.id === params.workspace);
}

export const accountRoutes: Routes = {
  "GET /workspaces": asUser(({ world }) => world.directory.workspaces),

  "GET /agent-client/workspaces/:workspace/listenable-agents": asUser((call) =>
    agentsIn(call).map(({ id, name, handle, role, active }) => ({
      id,
      name,
      handle,
      role_label: role,
      is_active: active,
    }))
  ),

  "POST /agent-client/workspaces/:workspace/agents/:agent/connections/ensure": asUser((call) => {
    const { world: { directory }, params, body } = call;
    const agent = found(agentsIn(call).find(({ id }) => id === params.agent), "Agent");
    const name = requiredText(body, "display_name");
    const known = directory.connections
      .find((each) => each.id === body.connection_id && each.agent === agent && !each.revoked);
    if (known) {
      known.name = name;
      directory.rotate(known);
    }
    const { id, token } = known ?? directory.connect({ agent, name, machineId: body.machine_id });
    return { id, token };
  }),

  "DELETE /agent-client/workspaces/:workspace/agents/:agent/connections/:id": asUser((call) => {
    const { world: { directory }, params } = call;
    const connection = directory.connections
      .find(({ id, agent, revoked }) => id === params.id && agent.id === params.agent && !revoked);
    directory.revoke(found(connection, "Connection"));
    return new Response(null, { status: 204 });
  }),

  "GET /whoami": asAnyone(({ world }, connection) =>
    connection ? whoami(connection) : { kind: "user", user: { email: world.user.email } }
  ),

  "GET /agent-client/me": asAgent((_call, { id, agent }) => ({
    agent_name: agent.name,
    connection: { id },
  })),

  "GET /workspaces/:workspace/polyweave-agents/me/context": asAgent(({ world }, connection) =>
    contextBundle(connection, timestamp(world.settings))
  ),

  "PATCH /workspaces/:workspace/polyweave-agents/me/connection": asAgent((call, connection) => {
    connection.declarations.push(call.body);
    if (call.processId) connection.declaredProcesses.add(call.processId);
    return {
      id: connection.id,
      has_delivery_secret: call.world.settings.oldServer ? undefined : false,
    };
  }),
};
