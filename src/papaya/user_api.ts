/**
 * The routes that a person calls with their own session.
 *
 * @module
 */

import * as z from "zod/mini";
import { maybeText, someText } from "../lib/schema.ts";
import { isApiError } from "./api_error.ts";
import { type CallOptions, type Http, route } from "./http.ts";

const workspaceSchema = z.object({ id: someText, slug: maybeText, name: maybeText });
const agentSchema = z.object({
  id: someText,
  name: maybeText,
  handle: maybeText,
  slug: maybeText,
  role_label: maybeText,
  agent_type: maybeText,
  is_active: z.optional(z.unknown()),
  template: z.optional(z.unknown()),
});
const listedSchema = z.object({
  id: someText,
  status: maybeText,
  /** Absent on an old server, and null unless it answers the agent's mentions. */
  answerer: z.optional(z.unknown()),
});
const ensuredSchema = z.object({ id: someText, token: someText });

export type Workspace = z.infer<typeof workspaceSchema>;

export interface RemoteAgent {
  readonly id: string;
  readonly workspaceId: string;
  readonly name?: string;
  readonly handle?: string;
  readonly role?: string;
}

export interface ListedAgent extends RemoteAgent {
  readonly active: boolean;
  /** Absent on a server that has no templates. */
  readonly template?: unknown;
}

export type ListedConnection = z.infer<typeof listedSchema>;

export interface ConnectionRequest {
  display_name: string;
  /** Rotates that connection, whose old token stops working at once. Without it, one is made. */
  connection_id?: string;
  machine_id?: string;
}

type AgentKey = Pick<RemoteAgent, "id" | "workspaceId">;

export class UserApi {
  constructor(readonly http: Http, private readonly options: CallOptions = {}) {}

  workspaces(): Promise<Workspace[]> {
    const schema = z.array(workspaceSchema);
    return this.http.request("GET", "/workspaces", { ...this.options, schema });
  }

  async agents(workspaceId: string): Promise<ListedAgent[]> {
    const path = route`/agent-client/workspaces/${workspaceId}/listenable-agents`;
    const schema = z.array(agentSchema);
    return (await this.http.request("GET", path, { ...this.options, schema })).map((agent) =>
      agentIn(workspaceId, agent)
    );
  }

  /** The person's engineering agent for this kind of runtime, created if there is none. */
  async engineer(workspaceId: string, harness: string | undefined): Promise<ListedAgent> {
    const path = route`/agent-client/workspaces/${workspaceId}/agents/engineer`;
    const options = { ...this.options, body: harness && { harness }, schema: agentSchema };
    return agentIn(workspaceId, await this.http.request("POST", path, options));
  }

  /** The token cannot be fetched again, so save it before anything else. */
  ensureConnection(
    agent: AgentKey,
    body: ConnectionRequest,
  ): Promise<{ id: string; token: string }> {
    const path = `${connectionsOf(agent)}/ensure`;
    return this.http.request("POST", path, { ...this.options, body, schema: ensuredSchema });
  }

  connections(agent: AgentKey): Promise<ListedConnection[]> {
    return this.http.request("GET", connectionsOf(agent), {
      ...this.options,
      schema: z.array(listedSchema),
    });
  }

  async revokeConnection(agent: AgentKey, connectionId: string): Promise<void> {
    const path = connectionsOf(agent) + route`/${connectionId}`;
    try {
      // Papaya answers with no body, so one that has a body does not show that the token is dead.
      await this.http.request("DELETE", path, { ...this.options, schema: z.undefined() });
    } catch (error) {
      if (!isApiError(error, 404)) throw error;
    }
  }
}

function connectionsOf({ id, workspaceId }: AgentKey): string {
  return route`/agent-client/workspaces/${workspaceId}/agents/${id}/connections`;
}

function agentIn(workspaceId: string, agent: z.infer<typeof agentSchema>): ListedAgent {
  return {
    id: agent.id,
    workspaceId,
    name: agent.name,
    handle: agent.handle || agent.slug,
    role: agent.role_label || agent.agent_type,
    active: agent.is_active === undefined || Boolean(agent.is_active),
    template: agent.template,
  };
}
