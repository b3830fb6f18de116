/**
 * From a sign-in to a saved connection that Papaya has confirmed.
 *
 * @module
 */

import { type Harness, HOSTS } from "../hosts/registry.ts";
import { shortHostname } from "../agent/leases/ids.ts";
import { readConfig, updateConfig } from "../home/config.ts";
import { UserError } from "../lib/errors.ts";
import type { World } from "../lib/world.ts";
import { isApiError } from "../papaya/api_error.ts";
import { whoami } from "../papaya/agent_api.ts";
import type { DeviceGrant } from "../papaya/auth_api.ts";
import { Http } from "../papaya/http.ts";
import type { ListedAgent, RemoteAgent, UserApi, Workspace } from "../papaya/user_api.ts";
import { agentsIn, choose, type Choosing, workspacesIn } from "./choose.ts";
import { mintConnection, saveConnection, type SavedConnection } from "./connections.ts";
import type { Choice } from "./prompter.ts";
import { type Placement, recordPerson } from "./records.ts";
import type { Person } from "./sign_in.ts";
import type { SignInContext } from "./sign_in_context.ts";

export interface ConnectOptions extends Placement {
  readonly harness: Harness;
  readonly workspace?: string;
  readonly agent?: string;
  /** In place of `agent`. */
  readonly as?: "person" | "engineer";
  /** Whether the menu has a row for the person. */
  readonly offersPerson?: boolean;
  readonly name?: string;
  /** For a token borrowed by another program: nothing is asked, and the machine is not named. */
  readonly borrowed?: boolean;
}

export interface Connected extends SavedConnection {
  readonly workspace: Workspace;
}

/** A host that acts as the person, and has no connection. */
export interface ConnectedPerson {
  readonly email: string | undefined;
  readonly workspace: Workspace;
}

export async function connectAsChosen(
  context: SignInContext,
  { api, workspaces }: Person,
  options: ConnectOptions,
): Promise<Connected | ConnectedPerson> {
  const { home, say } = context;
  const { harness, settings, borrowed } = options;
  const prompter = borrowed ? undefined : context.prompter;
  const config = readConfig(home);
  const current = config.connect_by_harness?.[harness] ?? config.connect;

  const places = workspacesIn(workspaces);
  const workspace = await choose(places, {
    wanted: options.workspace,
    prompter,
    currentId: current?.workspace_id,
  });
  say(`Workspace: ${places.label(workspace)}`);
  const chosen = options.as ?? await chooseAgent(await api.agents(workspace.id), {
    wanted: options.agent,
    prompter,
    currentId: current?.as ?? current?.agent_id,
    offersPerson: options.offersPerson,
  });
  if (chosen === "person") {
    return {
      email: await updateConfig(
        home,
        (config) => recordPerson(config, harness, workspace, Date.now()),
      ),
      workspace,
    };
  }
  const agent = chosen === "engineer" ? await engineerIn(workspace, api, harness) : chosen;
  say(`Agent: ${agentsIn<RemoteAgent>([]).label(agent)}`);

  const name = options.name || defaultConnectionName(harness);
  const minting = { name, harness, settings, identifyMachine: !borrowed };
  return { ...await mintConnection(home, api, agent, minting), workspace };
}

/** A person at a terminal who named no agent can also pick themselves, or a new engineering agent. */
async function chooseAgent(
  listed: readonly ListedAgent[],
  { offersPerson, ...choosing }: Choosing & { offersPerson?: boolean },
): Promise<ListedAgent | "person" | "engineer"> {
  const { wanted, prompter, currentId } = choosing;
  const agents = agentsIn(listed.filter(({ active }) => active));
  if (wanted !== undefined || !prompter?.interactive) return await choose(agents, choosing);
  const hasTemplates = !listed.length || listed.some(({ template }) => template !== undefined);
  const canCreate = hasTemplates && !agents.all.some(({ template }) => template === "engineering");
  const choices: Choice<ListedAgent | "person" | "engineer">[] = [
    ...offersPerson ? [{ label: "Yourself (the tools act as you)", value: "person" as const }] : [],
    ...canCreate ? [{ label: "Create your engineering agent", value: "engineer" as const }] : [],
    ...agents.all.map((value) => ({ label: agents.label(value), value })),
  ];
  if (!choices.length) return await choose(agents, choosing);
  const current = currentId === "person" && offersPerson
    ? "person"
    : agents.all.find(({ id }) => id === currentId);
  return await prompter.pickOne("Choose an agent", choices, current ?? agents.all[0]);
}

function engineerIn({ id }: Workspace, api: UserApi, harness: Harness): Promise<ListedAgent> {
  const { runsJobs, runtimeKind } = HOSTS[harness];
  return api.engineer(id, runsJobs && runtimeKind).catch((cause) => {
    if (!isApiError(cause)) throw cause;
    const isUnsupported = cause.status === 404 || cause.status === 405;
    // Papaya's runtime looks for the first words.
    throw new UserError(
      `Could not create your engineering agent: ${
        isUnsupported ? "this Papaya server cannot." : cause.message
      }`,
      {
        hint: isUnsupported ? "Name another with --agent." : cause.hint,
        exitCode: isUnsupported ? 1 : 2,
        code: isUnsupported ? "unsupported" : "api_error",
        cause,
      },
    );
  });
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
export function httpWith(
  { apiUrl, token }: { apiUrl: string; token: string },
  logRequest?: World["logRequest"],
): Http {
  return new Http({ apiUrl, credentials: { token: () => token }, logRequest });
}

/** Asks Papaya who the new token is, and takes the names from its answer. */
export async function verified(
  connected: Connected,
  { signal, logRequest }: World,
): Promise<Connected> {
  const { agent, workspace } = await whoami(httpWith(connected, logRequest), { signal });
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
