/**
 * The set-up that `login` and `agents add` share, and that `listen` offers on a new machine.
 *
 * Every question is answered before the first connection is made, so giving up changes nothing.
 * Agents that were not picked are left exactly as they are.
 *
 * @module
 */

import { readAgents } from "../../../agent/connection.ts";
import { readConfig } from "../../../home/config.ts";
import type { AgentEntry } from "../../../home/config_schema.ts";
import { homeOf } from "../../../home/home.ts";
import { UserError } from "../../../lib/errors.ts";
import { type FlagValues, parseFlags } from "../../../lib/flags.ts";
import type { World } from "../../../lib/world.ts";
import type { RemoteAgent } from "../../../papaya/user_api.ts";
import { agentsIn, choose, workspacesIn } from "../../../signin/choose.ts";
import { mintConnection } from "../../../signin/connections.ts";
import { type Person, savedSessionOrPassword } from "../../../signin/sign_in.ts";
import { type SignInContext, signInContext } from "../../../signin/sign_in_context.ts";
import { prompterFor } from "../../prompts/prompter.ts";
import { anySettingIn, askSettings, jobSettingFlags, settingsFromFlags } from "./job_settings.ts";

const DEFAULT_NAME = "Papaya Agent Client";

export const addAgentFlags = {
  workspace: { value: "NAME", help: "Look only in this workspace, by id, slug or name" },
  agent: { value: "NAME", repeatable: true, help: "An agent's id, handle or name; repeatable" },
  name: { value: "NAME", help: `What Papaya calls the connection (${DEFAULT_NAME})` },
  ...jobSettingFlags,
} as const;

type AddAgentFlags = FlagValues<typeof addAgentFlags>;

/** Uses the saved session if there is one. */
export async function setUpAgents(world: World, flags: AddAgentFlags): Promise<void> {
  const context = signInContext(world, prompterFor(world));
  await addAgents(context, await savedSessionOrPassword(context), flags);
}

/** Asks a person who is signed in, but has no agent here yet, which ones to set up. */
export async function offerSetUp(world: World): Promise<void> {
  if (!Deno.stdin.isTerminal()) return;
  const { config, agents } = readAgents(homeOf(world));
  if (agents.length > 0 || !config.session?.refresh_token) return;
  await setUpAgents(world, parseFlags(addAgentFlags, [], "").values);
}

export async function addAgents(
  context: SignInContext,
  person: Person,
  flags: AddAgentFlags,
): Promise<void> {
  const { home, prompter, world, say } = context;
  const stored = readConfig(home).agents ?? {};
  const picked = await pickAgents(context, person, flags, stored);
  if (picked.length === 0) return say("No agent was chosen, so none was changed.");

  const scripted = anySettingIn(flags) || (flags.agent.length > 0 && !prompter.interactive);
  const plans = [];
  for (const agent of picked) {
    const entry = stored[agent.id] ?? {};
    const label = agent.name ?? agent.id;
    const fallback = entry.display_name || DEFAULT_NAME;
    const name = flags.name ||
      (scripted
        ? fallback
        : await prompter.ask({ label: `Connection name for ${label}`, fallback, parse: String }));
    const settings = scripted
      ? settingsFromFlags(entry, flags, world)
      : await askSettings(label, entry, prompter, world);
    plans.push({ agent, label, name, settings });
  }
  for (const { agent, label, name, settings } of plans) {
    const { ref, replaces } = await mintConnection(home, person.api, agent, { name, settings });
    say(
      replaces ? `Updated ${label} (${ref}) and replaced its token.` : `Added ${label} as ${ref}.`,
    );
  }
}

async function pickAgents(
  { prompter }: SignInContext,
  { api, workspaces }: Person,
  flags: AddAgentFlags,
  stored: Record<string, AgentEntry>,
): Promise<RemoteAgent[]> {
  const places = flags.workspace === undefined
    ? workspaces
    : [await choose(workspacesIn(workspaces), { wanted: flags.workspace, prompter })];
  const agents = agentsIn((await Promise.all(places.map(({ id }) => api.agents(id)))).flat());
  if (agents.all.length === 0) {
    throw new UserError("This account manages no agents.", {
      hint: "Create one in the Papaya app.",
    });
  }
  if (flags.agent.length) {
    const picked = new Set<RemoteAgent>();
    for (const wanted of flags.agent) picked.add(await choose(agents, { wanted, prompter }));
    return [...picked];
  }
  const choices = agents.all.map((agent) => {
    const place = places.find(({ id }) => id === agent.workspaceId)!;
    const note = stored[agent.id] ? ", set up already" : "";
    return { label: `${place.name ?? place.id} / ${agents.label(agent)}${note}`, value: agent };
  });
  // An empty answer must not rotate a token that something else may be using.
  const notYetHere = agents.all.filter(({ id }) => !stored[id]);
  return await prompter.pickMany("Agents to set up", choices, notYetHere);
}
