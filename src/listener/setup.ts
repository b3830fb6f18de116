/**
 * Turns the settings into the real dependencies that every mode of `listen` works with.
 *
 * @module
 */

import { resolve } from "pathe";
import { type Connection, resolveConnection } from "../agent/connection.ts";
import { DEFAULT_HARNESS, harnessNamed } from "../hosts/registry.ts";
import { readCursor } from "../home/cursor.ts";
import { runJob } from "../jobs/run.ts";
import { type JobProgram, type JobSetting, programName } from "../jobs/setting.ts";
import { commandWords } from "../jobs/command/template.ts";
import { leavesRoomForSockets } from "../jobs/sandbox/ports.ts";
import { WorktreePolicy } from "../jobs/worktrees/policy.ts";
import { variable } from "../lib/env.ts";
import { messageOf, UserError } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { Guardian } from "../lib/guardian.ts";
import { realPath } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import type { World } from "../lib/world.ts";
import type { Emit } from "./report/events.ts";
import type { ListenFlags } from "./flags.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { LiveContext } from "./live_context.ts";
import type { Dependencies, Limits, Policy } from "./dependencies.ts";
import { directoryOf, limitsOf, programOf, provenProgram, repositoriesOf } from "./config.ts";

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
  const worktrees = await worktreesOf(setup, directory);
  return {
    connection,
    env,
    directory,
    dispatchedDirectories: allowed?.map((root) => expandPath(root, world)) ?? worktrees.directories,
    program,
    worktrees,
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

function worktreesOf(setup: Setup, directory: string): Promise<WorktreePolicy> {
  const { flags, limits, program, world, connection: { agent, home } } = setup;
  const words = flags.worktreeSetup === undefined ? undefined : commandWords(flags.worktreeSetup);
  return WorktreePolicy.open({
    directory,
    repositories: repositoriesOf(flags, world),
    wanted: flags.noWorktrees ? "never" : flags.worktrees || words ? "always" : "default",
    setup: words,
    bundled: "runner" in program,
    sandboxed: "runner" in program && program.confinement.sandbox,
    slots: limits.slots.work,
    agent: agent.ref,
    home,
    env: world.env,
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
