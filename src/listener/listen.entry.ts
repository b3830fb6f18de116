/**
 * The bundle behind `listen`.
 *
 * @module
 */

import type { World } from "../lib/world.ts";
import { ListenerConsole } from "./report/console.ts";
import { agentsWithoutEvents, serveDispatchedJobs } from "./sources/dispatched/serve.ts";
import type { ListenFlags } from "./flags.ts";
import { serve, type SessionProbe } from "./serve.ts";
import { checkFlags, directoryOf, filterOf } from "./config.ts";
import { jobSettingOf, type Setup, setUp } from "./setup.ts";
import { dryRun, dryRunDispatched, explainMatch, replay } from "./modes/dry_run.ts";

export async function listen(
  flags: ListenFlags,
  world: World,
  sessionClaimOn: SessionProbe,
): Promise<number | void> {
  checkFlags(flags);
  if (flags.explainMatch !== undefined) return await explainMatch(flags.explainMatch, flags, world);

  await using screen = new ListenerConsole(world.env);
  const filter = await filterOf(flags);
  const agents = agentsWithoutEvents(flags, world);
  const setUpFor = (agent?: string): Setup => setUp({ ...flags, agent }, world, screen, filter);
  if (agents.length) {
    const setups = agents.map(setUpFor);
    return await (flags.dryRun ? dryRunDispatched(setups) : serveDispatchedJobs(setups));
  }
  const setup = setUpFor(flags.agent);
  if (flags.dryRun) return await dryRun(setup);
  if (flags.replay !== undefined) return await replay(flags.replay, setup);
  await serve(setup, sessionClaimOn);
}

export interface Plan {
  /** Whether it would follow one agent's events, and not only dispatched jobs. */
  readonly followsEvents: boolean;
  readonly agents: { ref: string; directory: string }[];
  /** Throws the rest of what `listen` would throw at its start, without contacting Papaya. */
  prove(): Promise<void>;
}

/** What `listen` would do with these flags. */
export async function planOf(flags: ListenFlags, world: World): Promise<Plan> {
  checkFlags(flags);
  await using screen = new ListenerConsole(world.env);
  const filter = await filterOf(flags);
  const withoutEvents = agentsWithoutEvents(flags, world);
  const setups = (withoutEvents.length ? withoutEvents : [flags.agent])
    .map((agent) => setUp({ ...flags, agent }, world, screen, filter));
  return {
    followsEvents: withoutEvents.length === 0,
    agents: setups.map(({ connection }) => ({
      ref: connection.agent.ref,
      directory: directoryOf(flags, world, connection),
    })),
    async prove() {
      for (const setup of setups) await jobSettingOf(setup);
    },
  };
}
