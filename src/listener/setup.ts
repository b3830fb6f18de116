/**
 * Turns the settings into the real dependencies that every mode of `listen` works with.
 *
 * @module
 */

import { type Connection, resolveConnection } from "../agent/connection.ts";
import { DEFAULT_HARNESS, harnessNamed } from "../hosts/registry.ts";
import { readCursor } from "../home/cursor.ts";
import { runJob } from "../jobs/run.ts";
import { type JobProgram, type JobSetting, programName } from "../jobs/setting.ts";
import { commandWords } from "../jobs/command/template.ts";
import { leavesRoomForSockets } from "../jobs/sandbox/ports.ts";
import type { Target, Targets } from "../jobs/delivery/targets.ts";
import { WorktreePolicy } from "../jobs/worktrees/policy.ts";
import { variable } from "../lib/env.ts";
import { messageOf, usageError, UserError } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { findCheckout } from "../lib/git.ts";
import { Guardian } from "../lib/guardian.ts";
import { realPath, resolve } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import type { World } from "../lib/world.ts";
import type { Emit } from "./report/events.ts";
import type { ListenFlags } from "./flags.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { LiveContext } from "./live_context.ts";
import type { Dependencies, Limits, Policy } from "./dependencies.ts";
import {
  directoryOf,
  limitsOf,
  programOf,
  provenProgram,
  pushingOf,
  repositoriesOf,
} from "./config.ts";

export interface Setup {
  readonly flags: ListenFlags;
  readonly world: World;
  readonly emit: Emit;
  readonly connection: Connection;
  readonly context: LiveContext;
  readonly limits: Limits;
  readonly policy: Policy;
  readonly program: JobProgram;
  readonly supervision?: Supervision;
}

/** What a parent program has to say in the listener's work. */
export interface Supervision extends Required<Pick<Dependencies, "gate">> {
  readonly stopping: AbortSignal;
}

export async function setUp(
  flags: ListenFlags,
  world: World,
  emit: Emit,
  filter: Policy["filter"],
): Promise<Setup> {
  const harness = harnessNamed(flags.harness) ?? DEFAULT_HARNESS;
  const connection = resolveConnection(world, { agent: flags.agent, harness });
  const { agent, workspaceId } = connection;
  const program = await programOf(flags, connection, world);
  const limits = limitsOf(flags, world.env, program, agent.entry.timeout_seconds);
  const context = new LiveContext(connection, world.clock, limits.pollMs);
  const policy = {
    recipient: { agentId: agent.id, workspaceId, connectionId: connection.id },
    maxAgeMs: limits.maxAgeMs,
    allowFrom: flags.allowFrom.map((id) => id.trim().toLowerCase()),
    playbook: context.playbook,
    filter,
  };
  return { flags, world, emit, connection, context, limits, policy, program };
}

/** Throws for whatever would fail every job. */
export async function jobSettingOf(setup: Setup): Promise<JobSetting> {
  const { flags, world, connection } = setup;
  const { env } = world;
  const directory = directoryOf(flags, world, connection);
  const allowed = flags.workingDirectory
    ? undefined
    : connection.agent.entry.allowed_working_directories;
  const program = await provenProgram(setup.program, env, directory);
  const targets = await targetsOf(flags, world);
  const worktrees = await worktreesOf(setup, directory, targets);
  for (const { checkout } of worktrees.all) await targets?.add(checkout);
  return {
    connection,
    env,
    directory,
    dispatchedDirectories: allowed?.map((root) => expandPath(root, world)) ?? worktrees.directories,
    program,
    worktrees,
    targets,
    temporary: provenTemporaryFolder(world, "runner" in setup.program),
    guardian: new Guardian(),
    contextBlock: setup.context.block,
    echo: (jobId, lines) => setup.emit({ type: "job_output", jobId, lines }),
  };
}

export function dependenciesOf(setup: Setup, setting: JobSetting, ledger: Ledger): Dependencies {
  const { emit, flags: { once }, limits, world: { clock } } = setup;
  const program = programName(setting.program);
  return {
    clock,
    emit,
    ledger,
    limits,
    once,
    program,
    gate: setup.supervision?.gate,
    runJob: (job) => runJob(job, setting),
  };
}

function provenTemporaryFolder({ cwd, env }: World, isForRunner: boolean): string {
  const chosen = resolve(cwd, variable(env, "TMPDIR") ?? variable(env, "TEMP") ?? "/tmp");
  const dir = isForRunner && !leavesRoomForSockets(realPath(chosen)) ? "/tmp" : chosen;
  try {
    remove(Deno.makeTempDirSync({ dir }));
    // A sandbox goes by real paths.
    return realPath(dir);
  } catch (cause) {
    throw new UserError(`Jobs cannot keep their files in ${dir} (${messageOf(cause)}).`, {
      hint: "Set TMPDIR to a folder that you can write to.",
      cause,
    });
  }
}

/** The start check of `--deliver` by itself, which needs no coding agent. */
export async function provenTargets(
  flags: ListenFlags,
  world: World,
  connection: Connection,
): Promise<Target[]> {
  const targets = await targetsOf(flags, world);
  const folders = [directoryOf(flags, world, connection), ...repositoriesOf(flags, world)];
  for (const folder of new Set(folders)) {
    const checkout = findCheckout(folder);
    if (!checkout) throw usageError(`${folder} is in no git repository.`, "Run this in one.");
    await targets?.add(checkout);
  }
  await targets?.check();
  return targets?.all ?? [];
}

async function targetsOf(flags: ListenFlags, { env, clock }: World): Promise<Targets | undefined> {
  const mode = pushingOf(flags);
  if (!mode) return undefined;
  const { Targets } = await import("./delivery/delivery.entry.ts");
  return new Targets({ mode, base: flags.base, allowCiChanges: flags.allowCiChanges, env, clock });
}

function worktreesOf(setup: Setup, directory: string, targets?: Targets): Promise<WorktreePolicy> {
  const { flags, limits, program, world, connection: { agent, home } } = setup;
  const words = flags.worktreeSetup === undefined ? undefined : commandWords(flags.worktreeSetup);
  return WorktreePolicy.open({
    directory,
    repositories: repositoriesOf(flags, world),
    wanted: flags.noWorktrees
      ? "never"
      : flags.worktrees || words || targets
      ? "always"
      : "default",
    setup: words,
    bundled: "runner" in program,
    sandboxed: "runner" in program && program.confinement.sandbox,
    slots: limits.slots.work,
    agent: agent.ref,
    home,
    env: world.env,
    baseOf: async ({ checkout }, signal) =>
      await targets?.of(checkout.root)?.remote
        .baseCommit((error) => setup.emit({ type: "base_stale", error }), signal),
    onTrouble: (path, error) => setup.emit({ type: "worktree_left", path, error }),
  });
}

export function resumeLedger(ledger: Ledger, { connection, flags, emit }: Setup): void {
  const cursor = readCursor(connection.home, connection.id);
  if (cursor === "corrupt") {
    emit({
      type: "cursor_damaged",
      resumesFrom: ledger.fact("position") === undefined ? "ack" : "ledger",
    });
  }
  ledger.resume(typeof cursor === "number" ? cursor : undefined, connection.createdAt);
  if (flags.fromEvent) ledger.rewind(flags.fromEvent);
}
