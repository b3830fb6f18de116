/**
 * The bundle behind `listen`.
 *
 * @module
 */

import { apiOf, readAgents } from "../agent/connection.ts";
import { homeOf } from "../home/home.ts";
import type { JobSetting } from "../jobs/setting.ts";
import { usageError } from "../lib/errors.ts";
import { flagsGiven } from "../lib/flags.ts";
import type { World } from "../lib/world.ts";
import { whoami } from "../papaya/agent_api.ts";
import { checkFlags, directoryOf, filterOf } from "./config.ts";
import type { ListenFlags } from "./flags.ts";
import { dryRun, dryRunDispatched } from "./modes/dry_run.ts";
import { explainMatch } from "./modes/explain_match.ts";
import { replay } from "./modes/replay.ts";
import { ListenerConsole } from "./report/console.ts";
import type { Emit } from "./report/events.ts";
import { serve } from "./serve.ts";
import { jobSettingOf, type Setup, setUp } from "./setup.ts";

export { openJob } from "./control/open.ts";

export async function listen(flags: ListenFlags, world: World): Promise<number | void> {
  checkFlags(flags);
  if (flags.explainMatch !== undefined) return await explainMatch(flags.explainMatch, flags, world);

  await using screen = new ListenerConsole(world.env);
  const { setups, followsEvents } = await setUpAll(flags, world, screen.emit);
  if (flags.dryRun) return await (followsEvents ? dryRun(setups[0]!) : dryRunDispatched(setups));
  if (flags.replay !== undefined) return await replay(flags.replay, setups[0]!);
  await serve(setups, followsEvents);
}

/** A machine that has agents but no `connect` serves each of them, with dispatched jobs only. */
async function setUpAll(
  flags: ListenFlags,
  world: World,
  emit: Emit,
): Promise<{ setups: Setup[]; followsEvents: boolean }> {
  const filter = await filterOf(flags);
  const { config, agents } = readAgents(homeOf(world));
  const ids = agents.filter(({ entry }) => entry.client_token).map(({ id }) => id);
  const followsEvents = flagsGiven(flags, ["agent", "replay"]).length > 0 || !ids.length ||
    agents.some(({ id }) => id === config.connect?.agent_id);
  if (!followsEvents && flags.allowFrom.length) {
    throw usageError(
      "--allow-from cannot be applied to dispatched jobs, which name no sender.",
      "Run papaya-agent connect to work on events instead.",
    );
  }
  const setups = (followsEvents ? [flags.agent] : ids)
    .map((agent) => setUp({ ...flags, agent }, world, emit, filter));
  return { setups, followsEvents };
}

export interface Plan {
  /** Whether it would follow one agent's events, and not only dispatched jobs. */
  readonly followsEvents: boolean;
  readonly agents: { ref: string; directory: string }[];
  /** Throws the rest of what `listen` would throw at its start, without contacting Papaya. */
  prove(): Promise<JobSetting[]>;
  /** Whether Papaya takes the token of any of its agents. */
  isAccepted(signal: AbortSignal): Promise<boolean>;
}

/** What `listen` would do with these flags. */
export async function planOf(flags: ListenFlags, world: World): Promise<Plan> {
  checkFlags(flags);
  const { setups, followsEvents } = await setUpAll(flags, world, () => {});
  return {
    followsEvents,
    agents: setups.map(({ connection }) => ({
      ref: connection.agent.ref,
      directory: directoryOf(flags, world, connection),
    })),
    prove: () => Array.fromAsync(setups, jobSettingOf),
    isAccepted: (signal) =>
      Promise.any(setups.map(({ connection }) => whoami(apiOf(connection).http, { signal })))
        .then(() => true, () => false),
  };
}
