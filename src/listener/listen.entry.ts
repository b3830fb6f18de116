/**
 * The bundle behind `listen`.
 *
 * @module
 */

import { apiOf, readAgents } from "../agent/connection.ts";
import { homeOf } from "../home/home.ts";
import type { JobSetting } from "../jobs/setting.ts";
import { usageError, UserError } from "../lib/errors.ts";
import { flagsGiven } from "../lib/flags.ts";
import { expandPath } from "../lib/platform.ts";
import { shellLine } from "../lib/shell.ts";
import type { World } from "../lib/world.ts";
import { whoami } from "../papaya/agent_api.ts";
import { checkFlags, directoryOf, filterOf, pushingOf } from "./config.ts";
import type { ListenFlags } from "./flags.ts";
import { dryRun, dryRunDispatched } from "./modes/dry_run.ts";
import { explainMatch } from "./modes/explain_match.ts";
import { replay } from "./modes/replay.ts";
import { ListenerConsole } from "./report/console.ts";
import type { Emit } from "./report/events.ts";
import {
  handOver,
  isRuntimeDirectory,
  namedDirectory,
  runtimeRefusal,
} from "./runtime_directory.ts";
import { serve } from "./serve.ts";
import { jobSettingOf, type Setup, setUp } from "./setup.ts";
import { Supervisor } from "./supervised/supervisor.ts";

export { openJob } from "./control/open.ts";
export { provenTargets } from "./setup.ts";

/** `argv` is what was typed after `listen`. A service has none, and never hands over to a runtime. */
export async function listen(
  flags: ListenFlags,
  world: World,
  argv?: readonly string[],
): Promise<number | void> {
  await using supervisor = flags.supervised ? new Supervisor(flags, world) : undefined;
  try {
    checkFlags(flags);
    if (flags.explainMatch !== undefined) {
      return await explainMatch(flags.explainMatch, flags, world);
    }
    const named = namedDirectory(flags, world);
    if (argv && named && isRuntimeDirectory(named) && !flags.dryRun && flags.replay === undefined) {
      return await handOver(named, {
        argv,
        mode: supervisor ? "supervised" : "terminal",
        onPreparing() {
          world.stderr.line("The runtime is getting ready, which can take three minutes.");
          supervisor?.status("connecting", "preparing_runtime");
        },
      }, world);
    }
    await using screen = new ListenerConsole(world.env, supervisor && Deno.stderr);
    return await (supervisor
      ? supervised(flags, world, screen.emit, supervisor)
      : unsupervised(flags, world, screen.emit));
  } catch (error) {
    supervisor?.fail(error);
    throw error;
  }
}

async function unsupervised(flags: ListenFlags, world: World, emit: Emit): Promise<number | void> {
  const { setups, followsEvents } = await setUpAll(flags, world, emit);
  if (flags.dryRun) return await (followsEvents ? dryRun(setups[0]!) : dryRunDispatched(setups));
  if (flags.replay !== undefined) return await replay(flags.replay, setups[0]!);
  await serve(setups, followsEvents);
}

async function supervised(
  flags: ListenFlags,
  world: World,
  show: Emit,
  supervisor: Supervisor,
): Promise<void> {
  const emit: Emit = (news) => [show, supervisor.emit].forEach((hear) => hear(news));
  const setup = await setUp(flags, world, emit, await filterOf(flags));
  if (namedDirectory(flags, world) === undefined) {
    throw new UserError("A supervised listener needs to be told its folder.", {
      hint: "Give --working-directory.",
      code: "working_directory_required",
    });
  }
  refuseRuntime(setup);
  await serve([{ ...setup, supervision: await supervisor.attach(setup) }], true);
  await supervisor.idle();
}

/** Our own jobs never run in a runtime's folder. */
function refuseRuntime({ flags, world, connection }: Setup): void {
  const directory = expandPath(
    flags.workingDirectory ?? (connection.agent.entry.working_directory || "."),
    world,
  );
  if (!isRuntimeDirectory(directory)) return;
  const command = shellLine(["papaya-agent", "listen", "--working-directory", directory]);
  throw runtimeRefusal(
    directory,
    "which runs only when asked",
    `If you trust its bin/ppy, run: ${command}`,
  );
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
  if (!followsEvents && pushingOf(flags)) {
    throw usageError(
      "--deliver applies to work items and instructions, and this machine only gets dispatched jobs.",
      "Run papaya-agent connect to work on those.",
    );
  }
  const setups = await Array.fromAsync(
    followsEvents ? [flags.agent] : ids,
    (agent) => setUp({ ...flags, agent }, world, emit, filter),
  );
  setups.forEach(refuseRuntime);
  return { setups, followsEvents };
}

export interface Plan {
  /** Whether it would follow one agent's events, and not only dispatched jobs. */
  readonly followsEvents: boolean;
  readonly agents: { ref: string; connectionId: string; directory: string }[];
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
      connectionId: connection.id,
      directory: directoryOf(flags, world, connection),
    })),
    prove: () =>
      Array.fromAsync(setups, async (setup) => {
        const setting = await jobSettingOf(setup);
        await setting.targets?.check();
        return setting;
      }),
    isAccepted: (signal) =>
      Promise.any(setups.map(({ connection }) => whoami(apiOf(connection).http, { signal })))
        .then(() => true, () => false),
  };
}
