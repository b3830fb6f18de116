/**
 * What a listener holds for one connection, whether it follows events or only dispatched jobs.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import { type JobSetting, programName } from "../jobs/setting.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { lock } from "../lib/lock.ts";
import { inheritLedger } from "./ledger/inherit.ts";
import { type Ledger, ledgerPath, listenerLockPath } from "./ledger/ledger.ts";
import { jobSettingOf, type Setup } from "./setup.ts";

export interface Locked {
  readonly setting: JobSetting;
  readonly ledger: Ledger;
}

/** Becomes the connection's only listener until `held` is disposed of, and tells `status` so. */
export async function lockConnection(
  setup: Setup,
  held: AsyncDisposableStack,
  role = "",
): Promise<Locked> {
  const { connection, emit, world: { clock } } = setup;
  const path = ledgerPath(connection.home, connection.id);
  held.use(await soleListener(path, connection));
  const setting = await jobSettingOf(setup);
  await setting.targets?.check();
  held.use(setting.worktrees).start({ spare: !setup.flags.once });
  const onSetAside = (path: string): void => emit({ type: "ledger_set_aside", path });
  const lockEarlier = (earlier: string): Promise<Disposable> => soleListener(earlier, connection);
  const ledger = held.use(await inheritLedger(connection, lockEarlier, onSetAside));
  ledger.history.endAbandoned();
  ledger.setFact("listener", {
    pid: Deno.pid,
    startedAt: clock.now(),
    directory: setting.directory,
    directories: setting.worktrees.directories,
    worker: role + programName(setting.program),
  });
  const flags = { ...setup.flags, agent: connection.agent.id };
  ledger.setFact("started", { flags, cwd: setup.world.cwd });
  return { setting, ledger };
}

async function soleListener(ledger: string, { agent }: Connection): Promise<Disposable> {
  try {
    // `status` holds the lock for a moment when it looks.
    return await lock(listenerLockPath(ledger), { timeoutMs: 500 });
  } catch (error) {
    if (!isUserError(error, "locked")) throw error;
    throw new UserError(`A listener is already running for @${agent.ref} on this machine.`, {
      hint: "See papaya-agent status, and raise --max-concurrent to work on more at once.",
    });
  }
}

export function tokenRejected({ agent }: Connection, connected: boolean): UserError {
  return new UserError(`Papaya rejected the token for @${agent.ref}.`, {
    hint: `Run papaya-agent ${connected ? "connect" : "agents add"}`,
    code: "token_rejected",
  });
}
