/**
 * Turns the settings into the real dependencies that every mode of `listen` works with.
 *
 * @module
 */

import { resolve } from "pathe";
import { type Connection, resolveConnection } from "../agent/connection.ts";
import { harnessNamed } from "../hosts/registry.ts";
import { readCursor } from "../home/cursor.ts";
import type { JobSetting, Worker } from "../jobs/execution.ts";
import { commandWords } from "../jobs/command/template.ts";
import { WorktreePolicy } from "../jobs/worktrees/policy.ts";
import { canHaveWorktrees, Worktrees } from "../jobs/worktrees/worktrees.ts";
import { variable } from "../lib/env.ts";
import { messageOf, UserError } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { Guardian } from "../lib/guardian.ts";
import type { World } from "../lib/world.ts";
import type { ListenerConsole } from "./report/console.ts";
import type { ListenFlags } from "./flags.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { LiveContext } from "./live_context.ts";
import type { Limits, Policy } from "./dependencies.ts";
import { directoryOf, limitsOf, provenWorker, workerOf } from "./config.ts";

export interface Setup {
  readonly flags: ListenFlags;
  readonly world: World;
  readonly screen: ListenerConsole;
  readonly connection: Connection;
  readonly context: LiveContext;
  readonly limits: Limits;
  readonly policy: Policy;
  readonly worker: Worker;
}

export function setUp(
  flags: ListenFlags,
  world: World,
  screen: ListenerConsole,
  filter: Policy["filter"],
): Setup {
  const harness = harnessNamed(flags.harness) ?? "claude";
  const connection = resolveConnection(world, { agent: flags.agent, harness });
  const { agent, workspaceId } = connection;
  const limits = limitsOf(flags, world.env, agent.entry.timeout_seconds);
  const context = new LiveContext(connection, world.clock, screen.say, limits.pollMs);
  const policy = {
    recipient: { agentId: agent.id, workspaceId, connectionId: connection.id },
    maxAgeMs: limits.maxAgeMs,
    allowFrom: flags.allowFrom.map((id) => id.trim().toLowerCase()),
    playbook: context.playbook,
    filter,
  };
  const worker = workerOf(flags, connection, world);
  return { flags, world, screen, connection, context, limits, policy, worker };
}

/** Throws for whatever would fail every job. */
export async function jobSettingOf(setup: Setup): Promise<JobSetting> {
  const { flags, world, connection } = setup;
  const { env } = world;
  const directory = directoryOf(flags, world, connection);
  return {
    ...{ connection, env, directory },
    worker: await provenWorker(setup.worker, env, directory),
    worktrees: await worktreesOf(setup, directory),
    temporary: provenTemporaryFolder(world),
    guardian: new Guardian(),
    contextBlock: setup.context.block,
    echo: setup.screen.echo,
  };
}

function provenTemporaryFolder({ cwd, env }: World): string {
  const dir = resolve(cwd, variable(env, "TMPDIR") ?? variable(env, "TEMP") ?? "/tmp");
  try {
    remove(Deno.makeTempDirSync({ dir }));
    return dir;
  } catch (cause) {
    throw new UserError(`Jobs cannot keep their files in ${dir} (${messageOf(cause)}).`, {
      hint: "Set TMPDIR to a folder that you can write to.",
      cause,
    });
  }
}

async function worktreesOf(setup: Setup, directory: string): Promise<WorktreePolicy | undefined> {
  const { flags, limits, connection: { agent, home }, world: { env } } = setup;
  if (flags.noWorktrees) return undefined;
  const words = flags.worktreeSetup === undefined ? undefined : commandWords(flags.worktreeSetup);
  const setting = { directory, home, env, agent: agent.ref, setup: words };
  const forEveryJob = flags.worktrees || words ||
    (limits.slots.work > 1 && await canHaveWorktrees(directory, env));
  return new WorktreePolicy(setting, forEveryJob ? await Worktrees.open(setting) : undefined);
}

export function resumeLedger(ledger: Ledger, { connection, flags, screen }: Setup): void {
  const cursor = readCursor(connection.home, connection.id);
  if (cursor === "corrupt") {
    const from = ledger.fact("position") === undefined ? "Papaya's last ack" : "the ledger";
    screen.say("warning", `the cursor file is damaged, so reading resumes from ${from}`);
  }
  ledger.resume(typeof cursor === "number" ? cursor : undefined, connection.createdAt);
  if (flags.fromEvent) ledger.rewind(flags.fromEvent);
}
