/**
 * How connections are written into `config.json`, so that both Python versions can read them too.
 *
 * A connection appears in several places: at the top of its agent's entry, under its harness, and
 * in the records of the latest `connect`. Each change here keeps all of them in step.
 *
 * @module
 */

import { configuredAgents, newestToken, tokenFor } from "../agent/agents.ts";
import { type Harness, harnessNamed } from "../hosts/registry.ts";
import { connectionsOf } from "../agent/stored_connections.ts";
import type { AgentEntry, Config, ConnectRecord, MadeConnection } from "../home/config_schema.ts";
import { issuerOf, recordIssuer } from "../home/token_origins.ts";
import { parseTimestamp, timestamp } from "../lib/clock.ts";
import { slug } from "../lib/text.ts";
import type { RemoteAgent, Workspace } from "../papaya/user_api.ts";

/** A connection whose token has just been issued. */
export interface Issued {
  readonly agent: RemoteAgent;
  readonly apiUrl: string;
  readonly id: string;
  readonly token: string;
  readonly name: string;
  /** The connection that was rotated. The server may have answered with another id. */
  readonly replaces?: string;
  readonly serverTime?: number;
}

export interface Placement {
  /** Makes it the connection that this harness uses. */
  readonly harness?: Harness;
  /** How the agent's jobs run. An `undefined` value removes the setting. */
  readonly settings?: AgentEntry;
}

/** The connection that a new sign-in takes the place of. Never another harness's. */
export function connectionToRotate(
  config: Config,
  agentId: string,
  harness: Harness | undefined,
): string | undefined {
  const entry = config.agents?.[agentId];
  if (!harness) return entry?.connection_id ?? undefined;
  if (entry?.harness_connections) {
    return entry.harness_connections[harness]?.connection_id ?? undefined;
  }
  const latest = config.connect?.agent_id === agentId ? config.connect : undefined;
  if (soleHarness(config, agentId) !== harness) return undefined;
  return entry?.connection_id ?? latest?.connection_id ?? undefined;
}

/** The stored connection whose waiting work a new token takes over. It may have the same id. */
export function predecessorOf(
  config: Config,
  { agent, apiUrl }: Issued,
  harness: Harness | undefined,
): { id: string; updatedAt: number | undefined } | undefined {
  const id = connectionToRotate(config, agent.id, harness);
  const stored = id === undefined ? undefined : newestToken(config.agents?.[agent.id] ?? {}, id);
  // Another server numbers its events differently.
  if (!stored || issuerOf(config, stored.token) !== apiUrl) return undefined;
  return { id: stored.connectionId, updatedAt: stored.updatedAt };
}

/** Whose connection it is in a home from Python 0.9.0, which kept one for each agent. */
function soleHarness({ connect }: Config, agentId: string): Harness {
  return (connect?.agent_id === agentId && harnessNamed(connect.harness)) || "claude";
}

/** Files what a 0.9.0 home has under its harness, so that connecting another leaves it working. */
function fileUnderHarness(config: Config, agentId: string): void {
  const entry = config.agents?.[agentId];
  const harness = soleHarness(config, agentId);
  if (entry?.client_token && !entry.harness_connections) {
    const { connection_id, client_token, display_name, client_token_updated_at: updated_at } =
      entry;
    entry.harness_connections = {
      [harness]: { connection_id, client_token, display_name, updated_at },
    };
  }
  if (config.connect?.agent_id === agentId) {
    (config.connect_by_harness ??= {})[harness] ??= { ...config.connect };
  }
}

function connectRecords(config: Config): ConnectRecord[] {
  return [config.connect ?? [], Object.values(config.connect_by_harness ?? {})].flat();
}

/** Returns the agent's ref. */
export function recordConnection(
  config: Config,
  issued: Issued,
  { harness, settings }: Placement,
  now: number,
): string {
  const { agent, id, token, replaces = id } = issued;
  if (harness) {
    for (const each of [config.connect?.agent_id, agent.id]) each && fileUnderHarness(config, each);
  }
  const agent_ref = refFor(config, agent);
  const entry = (config.agents ??= {})[agent.id] ??= {};
  // Signing in again is no fresh start: work that was waiting is still this machine's work.
  const earlier = predecessorOf(config, issued, harness);
  const createdAt = config.connection_created_at ??= {};
  createdAt[id] ??= (earlier && createdAt[earlier.id]) || timestamp(
    newestToken(entry, id)?.updatedAt ?? earlier?.updatedAt ?? issued.serverTime ?? now,
  );

  const updated_at = timestamp(now);
  const credential = { connection_id: id, client_token: token, display_name: issued.name };
  const identity = { agent_ref, agent_id: agent.id, workspace_id: agent.workspaceId };
  Object.assign(entry, identity, credential, settings, {
    agent_name: agent.name || entry.agent_name || agent_ref,
    agent_handle: agent.handle ?? null,
    agent_role_label: agent.role || entry.agent_role_label || "assistant",
    client_token_updated_at: updated_at,
  });
  for (const copy of Object.values(entry.harness_connections ?? {})) {
    if (copy.connection_id === replaces) Object.assign(copy, credential, { updated_at });
  }
  for (const record of connectRecords(config)) {
    if (record.agent_id === agent.id) record.agent_ref = agent_ref;
    if (record.connection_id === replaces) record.connection_id = id;
  }
  if (harness) {
    (entry.harness_connections ??= {})[harness] = { ...credential, updated_at };
    config.connect = { ...identity, connection_id: id, harness, updated_at };
    (config.connect_by_harness ??= {})[harness] = { ...config.connect };
  }
  config.server_url = issued.apiUrl;
  recordIssuer(config, token, issued.apiUrl);
  return agent_ref;
}

/** Makes `harness` act as the signed-in person, and returns their email. Agents stay as they are. */
export function recordPerson(
  config: Config,
  harness: Harness,
  workspace: Workspace,
  now: number,
): string | undefined {
  const email = config.session?.email || undefined;
  (config.connect_by_harness ??= {})[harness] = {
    as: "person",
    workspace_id: workspace.id,
    workspace_name: workspace.name,
    email,
    harness,
    updated_at: timestamp(now),
  };
  return email;
}

/** An agent keeps the ref it has, since hosts' configs and scripts name it. */
function refFor(config: Config, agent: RemoteAgent): string {
  const agent_ref = slug(agent.handle || agent.name || agent.id);
  const agents = { ...config.agents, [agent.id]: config.agents?.[agent.id] ?? { agent_ref } };
  return configuredAgents({ agents }).find(({ id }) => id === agent.id)!.ref;
}

/** Removes an agent and every record that names it. Another harness's connect becomes the latest. */
export function forgetAgent(config: Config, agentId: string): void {
  delete config.agents?.[agentId];
  const others = Object.entries(config.connect_by_harness ?? {})
    .filter(([, record]) => record.agent_id !== agentId);
  config.connect_by_harness &&= Object.fromEntries(others);
  if (config.connect?.agent_id !== agentId) return;
  const time = (record: ConnectRecord): number => parseTimestamp(record.updated_at) ?? 0;
  config.connect = others.map(([, record]) => record).filter((record) => record.agent_id)
    .sort((a, b) => time(b) - time(a))[0];
}

/** Every connection made here, as far as the config knows, once each. */
export function madeConnections(config: Config, connectToken?: string): MadeConnection[] {
  const stored = configuredAgents(config, connectToken).flatMap((agent) =>
    connectionsOf(config, agent).map(({ id, apiUrl }) => ({
      id,
      agent_id: agent.id,
      workspace_id: agent.entry.workspace_id ?? "",
      server_url: apiUrl,
    }))
  );
  const all = [...config.displaced_connections ?? [], ...stored];
  return [...new Map(all.map((each) => [placeOf(each), each])).values()];
}

function placeOf({ server_url, agent_id, id }: MadeConnection): string {
  return `${server_url} ${agent_id} ${id}`;
}

/** Applies `edit`, and notes each connection whose token it drops, for `logout --revoke`. */
export function notingDisplaced<T>(config: Config, edit: (config: Config) => T): T {
  const before = madeConnections(config);
  delete config.displaced_connections;
  const result = edit(config);
  const kept = madeConnections(config).map(placeOf);
  const displaced = before.filter((each) => !kept.includes(placeOf(each)));
  if (displaced.length) config.displaced_connections = displaced;
  return result;
}

/** What `connect-token` must hold, where the config knows. */
export function latestConnectToken({ connect, agents }: Config): string | undefined {
  const entry = agents?.[connect?.agent_id ?? ""];
  return entry && tokenFor(entry, harnessNamed(connect?.harness))?.token;
}
