/**
 * The agents in `config.json`, and which of their tokens serves which harness.
 *
 * @module
 */

import type { AgentEntry, Config } from "../home/config_schema.ts";
import { parseTimestamp } from "../lib/clock.ts";
import { UserError } from "../lib/errors.ts";
import { matching } from "../lib/names.ts";
import { slug } from "../lib/text.ts";
import type { Harness } from "../hosts/registry.ts";

export interface ConfiguredAgent {
  readonly id: string;
  /** The unique short name that commands take. */
  readonly ref: string;
  readonly name: string;
  readonly entry: AgentEntry;
}

/**
 * In file order. An agent that only `connect` and `connectToken` know is made up here, in memory:
 * pass that token only when the result will not be saved.
 */
export function configuredAgents(config: Config, connectToken?: string): ConfiguredAgent[] {
  const entries = { ...config.agents };
  const { agent_id: id, agent_ref, workspace_id, connection_id } = config.connect ?? {};
  if (id && connectToken && !entries[id]?.client_token) {
    const known = { agent_ref, workspace_id, ...entries[id] };
    entries[id] = { ...known, connection_id, client_token: connectToken };
  }
  const taken = new Set<string>();
  return Object.entries(entries).map(([id, entry]) => {
    const stored = entry.agent_ref && slug(entry.agent_ref);
    const base = stored && !taken.has(stored)
      ? stored
      : slug(entry.agent_handle || stored || entry.agent_name || id);
    let ref = base;
    for (let suffix = 2; taken.has(ref); suffix++) ref = `${base}-${suffix}`;
    taken.add(ref);
    return { id: entry.agent_id || id, ref, name: entry.agent_name || ref, entry };
  });
}

export function agentByRef(agents: readonly ConfiguredAgent[], ref: string): ConfiguredAgent {
  const found = matching(agents.map((agent) => ({ ...agent, handle: agent.ref, agent })), ref);
  if (found.length === 1) return found[0]!.agent;
  const count = found.length ? "More than one" : "No";
  throw new UserError(`${count} agent "${ref}" is set up on this machine.`, {
    hint: agents.length
      ? `Choose from ${agents.map((agent) => agent.ref).join(", ")}.`
      : "Run papaya-agent connect",
    code: "agent_not_found",
  });
}

export interface StoredToken {
  readonly connectionId: string;
  readonly token: string;
  readonly displayName: string | undefined;
  readonly updatedAt: number | undefined;
}

/** The agent's token for `harness`, else its latest one. */
export function tokenFor(entry: AgentEntry, harness: Harness | undefined): StoredToken | undefined {
  const own = harness && entry.harness_connections?.[harness];
  const id = own?.connection_id && own.client_token ? own.connection_id : entry.connection_id;
  return newestToken(entry, id || "default");
}

/** Python 0.9.0 rotates one copy of a token and leaves the others dead, so the newest wins. */
export function newestToken(entry: AgentEntry, connectionId: string): StoredToken | undefined {
  const latest = { ...entry, updated_at: entry.client_token_updated_at };
  return [latest, ...Object.values(entry.harness_connections ?? {})]
    .filter((copy) => copy.client_token && (copy.connection_id || "default") === connectionId)
    .map((copy) => ({
      connectionId,
      token: copy.client_token!,
      displayName: copy.display_name ?? undefined,
      updatedAt: parseTimestamp(copy.updated_at),
    }))
    .sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0))[0];
}
