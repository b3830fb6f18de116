/**
 * Who we act as: one connection of one agent, and the only server that its token may go to.
 *
 * @module
 */

import { connectionsLockPath, readConfig } from "../home/config.ts";
import type { Config } from "../home/config_schema.ts";
import { readConnectToken } from "../home/connect_token.ts";
import { homeOf } from "../home/home.ts";
import { issuerOf } from "../home/token_origins.ts";
import { parseTimestamp, sleep, systemClock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { isLocked } from "../lib/lock.ts";
import { AgentApi } from "../papaya/agent_api.ts";
import { apiUrlForToken } from "../papaya/endpoints.ts";
import { type Credentials, Http } from "../papaya/http.ts";
import {
  agentByRef,
  type ConfiguredAgent,
  configuredAgents,
  newestToken,
  tokenFor,
} from "./agents.ts";
import { DEFAULT_HARNESS, type Harness, harnessOf, HOSTS } from "../hosts/registry.ts";

export interface Connection {
  readonly id: string;
  readonly name: string | undefined;
  readonly home: string;
  readonly agent: ConfiguredAgent;
  readonly workspaceId: string;
  readonly harness: Harness | undefined;
  readonly apiUrl: string;
  /** No later than when the connection was made, if known. */
  readonly createdAt: number | undefined;
  /** The token. After a 401 it is re-read from disk, for this connection only. */
  readonly credentials: { token(): string } & Credentials;
}

export interface ConnectionChoice {
  /** An agent's ref. Without it, the agent that `connect` chose for the harness. */
  agent?: string;
  /** Without it, the one that the environment names. */
  harness?: Harness;
  /** A connection of the agent's to prefer to the harness's own, if it is still stored. */
  connectionId?: string;
  /** For a session. It throws `connected_as_person` after `connect --me`, which a listener ignores. */
  interactive?: boolean;
}

const ROTATION_MS = 10_000;

/** Throws `not_connected` or `agent_not_found` when there is none. */
export function resolveConnection(
  world: { env: Env; cwd: string },
  choice: ConnectionChoice = {},
): Connection {
  const home = homeOf(world);
  const harness = choice.harness ?? harnessOf(world.env);
  const { config, agents } = readAgents(home);
  const record = choice.interactive && choice.agent === undefined && harness &&
    config.connect_by_harness?.[harness];
  if (record && record.as === "person") {
    throw new UserError(`${HOSTS[harness].label} is connected as you, not as an agent.`, {
      hint: "A new session has your tools. For an agent, give --agent or run papaya-agent connect",
      code: "connected_as_person",
    });
  }
  const agent = choice.agent === undefined
    ? connectedAgent(config, agents, harness)
    : agentByRef(agents, choice.agent);
  const preferred = agent && choice.connectionId && newestToken(agent.entry, choice.connectionId);
  const stored = preferred || agent && tokenFor(agent.entry, harness);
  const workspaceId = agent?.entry.workspace_id;
  if (!agent || !stored || !workspaceId) {
    throw notConnected("This machine is not connected to Papaya.", harness);
  }
  const issuer = issuerOf(config, stored.token);
  const id = stored.connectionId;

  let token = stored.token;
  const replace = async (rejected: string): Promise<string | undefined> => {
    // `connect` may have had the token rotated, and not yet saved the new one.
    for (let waitedMs = 0; waitedMs < ROTATION_MS; waitedMs += 20) {
      if (token !== rejected || !isLocked(connectionsLockPath(home))) break;
      await sleep(systemClock, 20);
    }
    if (token === rejected) token = rotatedToken(home, agent.id, id, issuer) ?? token;
    return token === rejected ? undefined : token;
  };
  return {
    id,
    name: stored.displayName,
    home,
    agent,
    workspaceId,
    harness,
    apiUrl: apiUrlForToken(world.env, issuer),
    createdAt: parseTimestamp(config.connection_created_at?.[id]) ?? stored.updatedAt,
    credentials: { token: () => token, replace },
  };
}

/** `processId` names a process that runs for long to the server. */
export function apiOf(
  connection: Connection,
  processId?: string,
  { patient = processId !== undefined } = {},
): AgentApi {
  const { apiUrl, credentials, workspaceId } = connection;
  return new AgentApi(new Http({ apiUrl, credentials, processId, patient }), workspaceId);
}

/** The config with every agent that can be acted as. */
export function readAgents(home: string): { config: Config; agents: ConfiguredAgent[] } {
  const config = readConfig(home);
  return { config, agents: configuredAgents(config, readConnectToken(home)) };
}

function connectedAgent(
  config: Config,
  agents: readonly ConfiguredAgent[],
  harness: Harness | undefined,
): ConfiguredAgent | undefined {
  const record = harness && config.connect_by_harness?.[harness];
  const own = agents.find((agent) => agent.id === record?.agent_id);
  if (harness && own?.entry.harness_connections?.[harness]?.client_token) return own;
  return agents.find((agent) => agent.id === config.connect?.agent_id);
}

function rotatedToken(
  home: string,
  agentId: string,
  connectionId: string,
  issuer: string | undefined,
): string | undefined {
  try {
    const { config, agents } = readAgents(home);
    const entry = agents.find((agent) => agent.id === agentId)?.entry;
    const token = entry && newestToken(entry, connectionId)?.token;
    return token && issuerOf(config, token) === issuer ? token : undefined;
  } catch (error) {
    if (isUserError(error, "config_damaged")) return undefined;
    throw error;
  }
}

function notConnected(message: string, harness: Harness | undefined): UserError {
  const flag = harness && harness !== DEFAULT_HARNESS ? ` --harness ${harness}` : "";
  return new UserError(message, { hint: `Run papaya-agent connect${flag}`, code: "not_connected" });
}
