/**
 * The agent that a tool call acts as.
 *
 * @module
 */

import type { ConfiguredAgent } from "../../agent/agents.ts";
import { apiOf, type Connection, resolveConnection } from "../../agent/connection.ts";
import { ContextSource } from "../../agent/context.ts";
import { UserError } from "../../lib/errors.ts";
import type { World } from "../../lib/world.ts";
import type { CallOptions } from "../../papaya/http.ts";
import { WorkspaceApi } from "../../papaya/workspace_api.ts";

/** Who spoke, as every result says. */
export function identityOf({ ref, id, name, entry }: ConfiguredAgent): Record<string, unknown> {
  return {
    agent_ref: ref,
    agent_id: id,
    agent_name: name,
    workspace_id: entry.workspace_id ?? null,
  };
}

export function withRole(agent: ConfiguredAgent): Record<string, unknown> {
  return { ...identityOf(agent), agent_role_label: agent.entry.agent_role_label ?? null };
}

export function byRef(agents: readonly ConfiguredAgent[]): ConfiguredAgent[] {
  return agents.toSorted((a, b) => a.ref < b.ref ? -1 : 1);
}

export function workspaceApiOf(connection: Connection, options: CallOptions): WorkspaceApi {
  return new WorkspaceApi(apiOf(connection).http, connection.workspaceId, options);
}

/** The config is read for each call, so that a new token or a logout needs no restart. */
export class Actors {
  readonly #sources = new Map<string, ContextSource>();

  constructor(private readonly world: World) {}

  /** The agent's connection, if its rules allow this call under each of the tool's `names`. */
  async permitted(agent: string, names: readonly string[], input: unknown): Promise<Connection> {
    const connection = resolveConnection(this.world, { agent });
    const source = this.#sources.getOrInsertComputed(
      connection.id,
      () => new ContextSource(connection, this.world.clock),
    );
    for (const name of names) {
      const denial = await source.denial("mcp", name, () => input);
      if (denial) throw new UserError(denial, { hint: "The call was not made." });
    }
    return connection;
  }
}
