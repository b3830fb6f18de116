/**
 * The bundle behind `listen`.
 *
 * @module
 */

import type { World } from "../lib/world.ts";
import { ListenerConsole } from "./console.ts";
import { agentsWithoutEvents, serveDispatchedJobs } from "./dispatched/serve.ts";
import type { ListenFlags } from "./flags.ts";
import { serve, type SessionProbe } from "./serve.ts";
import { checkFlags, filterOf } from "./settings.ts";
import { jobSettingOf, setUp } from "./setup.ts";
import { dryRun, explainMatch, replay } from "./trials.ts";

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
  if (agents.length) return await serveDispatchedJobs(agents, flags, world, screen);
  const setup = setUp(flags, world, screen, filter);
  if (flags.dryRun) return await dryRun(setup);
  if (flags.replay !== undefined) return await replay(flags.replay, setup);
  await serve(setup, sessionClaimOn);
}

/** Throws what `listen` would throw at its start, without contacting Papaya. */
export async function checkStart(flags: ListenFlags, world: World): Promise<void> {
  checkFlags(flags);
  await using screen = new ListenerConsole(world.env);
  const filter = await filterOf(flags);
  const agents = agentsWithoutEvents(flags, world);
  for (const agent of agents.length ? agents : [flags.agent]) {
    await jobSettingOf(setUp({ ...flags, agent }, world, screen, filter));
  }
}
