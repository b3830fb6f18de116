/** Workspaces, agents, connections, and what an agent may learn about itself. @module */

import { found, Refusal, requiredText } from "../http.ts";
import { contextBundle, whoami } from "../identity.ts";
import { timestamp } from "../settings.ts";
import { asAgent, asAnyone, asUser, type Call, recent, type Routes } from "./route.ts";
import type { Agent } from "../state/directory.ts";

function agentsIn({ world, params }: Call): Agent[] {
  return world.directory.agents.filter(({ workspace }) => workspace.id === params.workspace);
}

function listed({ id, name, handle, role, active, engineerFor }: Agent, { world }: Call): unknown {
  const template = engineerFor === undefined ? null : "engineering";
  return {
    id,
    name,
    handle,
    role_label: role,
    is_active: active,
    ...!world.settings.oldServer && { template },
  };
}

export const accountRoutes: Routes = {
  "GET /workspaces": asUser(({ world }) => world.directory.workspaces),

  "GET /agent-client/workspaces/:workspace/listenable-agents": asUser((call) =>
    agentsIn(call).map((agent) => listed(agent, call))
  ),

  "POST /agent-client/workspaces/:workspace/agents/engineer": recent(asUser((call) => {
    const { world: { directory }, params, body } = call;
    const engineerFor = body?.harness ?? "";
    const known = agentsIn(call).find((agent) => agent.engineerFor === engineerFor);
    const workspace = directory.workspaces.find(({ id }) => id === params.workspace);
    const agent = known ??
      directory.addAgent(`Engineer ${engineerFor}`.trim(), { engineerFor, workspace });
    return Response.json(listed(agent, call), { status: known ? 200 : 201 });
  })),

  "GET /agent-client/workspaces/:workspace/agents/:agent/connections": asUser(({ world, params }) =>
    world.directory.connections.filter(({ agent }) => agent.id === params.agent)
      .map(({ id, agent, revoked }) => ({
        id,
        status: revoked ? "revoked" : "active",
        ...!world.settings.oldServer &&
          { answerer: !revoked && agent.answerer === id ? { status: "ok" } : null },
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
    const secret = call.body?.delivery_secret;
    if (secret && !/^\S{32,500}$/.test(secret)) throw new Refusal(422, "Bad delivery_secret");
    connection.deliverySecret = secret ?? connection.deliverySecret;
    connection.declarations.push(call.body);
    if (call.processId) connection.declaredProcesses.add(call.processId);
    return {
      id: connection.id,
      has_delivery_secret: call.world.settings.oldServer ? undefined : !!connection.deliverySecret,
    };
  }),

  "PUT /workspaces/:workspace/polyweave-agents/me/answerer": recent(
    asAgent(({ body }, { id, agent }) => {
      agent.answerer = body?.answers ? id : undefined;
      return { you: agent.answerer === id };
    }),
  ),
};
