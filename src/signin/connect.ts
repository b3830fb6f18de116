/**
 * From a sign-in to a saved connection that Papaya has confirmed.
 *
 * @module
 */

import { type Harness, HOSTS } from "../hosts/registry.ts";
import { shortHostname } from "../agent/leases/ids.ts";
import { readConfig } from "../home/config.ts";
import { whoami } from "../papaya/agent_api.ts";
import type { Identity } from "../papaya/answers.ts";
import type { DeviceGrant } from "../papaya/auth_api.ts";
import { Http } from "../papaya/http.ts";
import type { Workspace } from "../papaya/user_api.ts";
import { agentsIn, choose, workspacesIn } from "./choose.ts";
import { mintConnection, saveConnection, type SavedConnection } from "./connections.ts";
import type { Placement } from "./records.ts";
import type { Person } from "./sign_in.ts";
import type { SignInContext } from "./sign_in_context.ts";

export interface ConnectOptions extends Placement {
  readonly harness: Harness;
  readonly workspace?: string;
  readonly agent?: string;
  readonly name?: string;
  /** For a token borrowed by another program: nothing is asked, and the machine is not named. */
  readonly borrowed?: boolean;
}

export interface Connected extends SavedConnection {
  readonly workspace: Workspace;
}

export async function connectAsChosenAgent(
  { home, say, ...context }: SignInContext,
  { api, workspaces }: Person,
  { harness, settings, borrowed, ...wanted }: ConnectOptions,
): Promise<Connected> {
  const prompter = borrowed ? undefined : context.prompter;
  const config = readConfig(home);
  const current = config.connect_by_harness?.[harness] ?? config.connect;

  const places = workspacesIn(workspaces);
  const workspace = await choose(places, {
    wanted: wanted.workspace,
    prompter,
    currentId: current?.workspace_id,
  });
  say(`Workspace: ${places.label(workspace)}`);
  const agents = agentsIn((await api.agents(workspace.id)).filter(({ active }) => active));
  const agent = await choose(agents, {
    wanted: wanted.agent,
    prompter,
    currentId: current?.agent_id,
  });
  say(`Agent: ${agents.label(agent)}`);

  const name = wanted.name || defaultConnectionName(harness);
  const options = { name, harness, settings, identifyMachine: !borrowed };
  return { ...await mintConnection(home, api, agent, options), workspace };
}

export async function connectAsApprovedAgent(
  { home, apiUrl, auth }: SignInContext,
  { token, connection, agent, workspace }: DeviceGrant,
  { harness, name }: ConnectOptions,
): Promise<Connected> {
  const saved = await saveConnection(home, {
    agent: {
      id: agent.id,
      workspaceId: workspace.id,
      name: agent.display_name || agent.name,
      handle: agent.handle,
      role: agent.role_label,
    },
    apiUrl,
    id: connection?.id || "default",
    token,
    name: connection?.display_name || connection?.name || name || defaultConnectionName(harness),
    serverTime: auth.http.serverTime,
  }, { harness });
  return { ...saved, workspace };
}

export function defaultConnectionName(harness: Harness): string {
  return `${HOSTS[harness].label} on ${shortHostname()}`;
}

/** A client that sends this token and never another. */
export function httpWith({ apiUrl, token }: { apiUrl: string; token: string }): Http {
  return new Http({ apiUrl, credentials: { token: () => token } });
}

/** Asks Papaya who the new token is, and takes the names from its answer. */
export async function verified(connected: Connected, signal: AbortSignal): Promise<Connected> {
  return withNamesFrom(await whoami(httpWith(connected), { signal }), connected);
}

function withNamesFrom({ agent, workspace }: Identity, connected: Connected): Connected {
  return {
    ...connected,
    agent: {
      ...connected.agent,
      name: agent?.name || connected.agent.name,
      handle: agent?.handle || connected.agent.handle,
    },
    workspace: {
      id: connected.workspace.id,
      name: workspace?.name || connected.workspace.name,
      slug: workspace?.slug || connected.workspace.slug,
    },
  };
}
