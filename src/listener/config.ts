/**
 * What `listen` was asked to do, from its flags, the environment and the agent's stored settings.
 * A flag wins over a variable, and a variable over the default.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import { DEFAULT_MAX_AGE_SECONDS } from "../agent/playbook.ts";
import { ALLOW_FLAGS, confinementOf } from "../hosts/runner/confinement.ts";
import { DEFAULT_HARNESS, harnessNamed, HOSTS } from "../hosts/registry.ts";
import { noSandboxOnWindows } from "../hosts/runner/check.ts";
import { namesBundledRunner } from "../jobs/command/bundled_name.ts";
import { checkTemplate, commandWords } from "../jobs/command/template.ts";
import { withTrustedPath } from "../jobs/sandbox/trusted_path.ts";
import type { JobProgram } from "../jobs/setting.ts";
import { checkWorkingDirectory, directoryWithin } from "../jobs/working_directory.ts";
import { type Env, variable } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { flagsGiven, longName, parseNumber, refuseTogether } from "../lib/flags.ts";
import { expandPath, HAS_SANDBOX } from "../lib/platform.ts";
import { requireProgram } from "../lib/process.ts";
import type { World } from "../lib/world.ts";
import type { Declaration } from "../papaya/agent_api.ts";
import type { ListenFlags } from "./flags.ts";
import type { Limits, Policy } from "./dependencies.ts";

const MODES = ["once", "dryRun", "replay", "explainMatch"] as const;

export function checkFlags(flags: ListenFlags): void {
  MODES.forEach((mode, at) => refuseTogether(flags, mode, MODES.slice(at + 1)));
  refuseTogether(flags, "repo", ["workingDirectory"]);
  refuseTogether(flags, "supervised", MODES.slice(1));
  if (flags.approvalTimeout === 0) {
    throw usageError("--approval-timeout cannot be 0.", "Give some seconds.");
  }
  refuseTogether(flags, "noWorktrees", ["worktrees", "worktreeSetup"]);
  const [needless] = pushingOf(flags) ? [] : flagsGiven(flags, ["base", "allowCiChanges"]);
  if (needless) {
    throw usageError(
      `${longName(needless)} applies to work that is pushed.`,
      "Add --deliver push or pr.",
    );
  }
  if (pushingOf(flags)) refuseTogether(flags, "deliver", ["noWorktrees"]);
}

/** How work leaves this machine, if it does. */
export function pushingOf({ deliver }: ListenFlags): "push" | "pr" | undefined {
  return deliver === "branch" ? undefined : deliver;
}

export function limitsOf(
  flags: ListenFlags,
  env: Env,
  program: JobProgram,
  timeoutSeconds?: number | null,
): Limits {
  const ms = (flag: number | undefined, name: string, fallback: number): number => {
    const text = variable(env, name);
    return 1000 * (flag ?? (text ? parseNumber(name, text, "seconds") : fallback));
  };
  const pollMs = ms(flags.pollInterval, "PAPAYA_POLL_INTERVAL", 20);
  if (pollMs === 0) throw usageError("The poll interval cannot be 0.", "Give some seconds.");
  const followMs = ms(undefined, "PAPAYA_FOLLOW_INTERVAL", 60);
  if (followMs === 0) throw usageError("PAPAYA_FOLLOW_INTERVAL cannot be 0.", "Give some seconds.");
  const work = flags.maxConcurrent ?? 1;
  return {
    slots: {
      instruction: flags.maxInstructions ?? 2,
      // A command of the user's own may not be safe to run twice at once.
      message: "runner" in program ? work : 0,
      work,
      dispatched: work,
    },
    pollMs,
    followMs,
    maxAgeMs: ms(flags.maxEventAge, "PAPAYA_MAX_EVENT_AGE", DEFAULT_MAX_AGE_SECONDS),
    stallAfterMs: ms(undefined, "PAPAYA_STALL_AFTER", 1800),
    stallGraceMs: ms(undefined, "PAPAYA_STALL_GRACE", 600),
    runMs: Math.max(0, flags.timeout ?? timeoutSeconds ?? 0) * 1000,
  };
}

export async function filterOf(flags: ListenFlags): Promise<Policy["filter"]> {
  if (flags.match.length + flags.exclude.length === 0) return undefined;
  return (await import("./filter/filter.entry.ts")).eventFilter(flags);
}

/** Each `--repo`, as a real path. */
export function repositoriesOf({ repo }: ListenFlags, world: World): string[] {
  return repo.map((path) => checkWorkingDirectory(expandPath(path, world), world.env));
}

export function directoryOf(flags: ListenFlags, world: World, { agent }: Connection): string {
  const [repository] = repositoriesOf(flags, world);
  if (repository) return repository;
  if (flags.workingDirectory !== undefined) {
    return checkWorkingDirectory(flags.workingDirectory, world.env);
  }
  const { working_directory: stored, allowed_working_directories: allowed } = agent.entry;
  const directory = checkWorkingDirectory(expandPath(stored || ".", world), world.env);
  const roots = (allowed ?? []).map((root) => expandPath(root, world));
  if (directoryWithin(directory, directory, roots)) return directory;
  throw usageError(
    `${directory} is not among the allowed directories of @${agent.ref}.`,
    "Name the folder with --working-directory, or run papaya-agent agents edit",
    "working_directory_refused",
  );
}

/** `--run`, else the bundled runner that `--harness` names, else the stored command, else Claude. */
export async function programOf(
  flags: ListenFlags,
  { agent }: Connection,
  world: World,
): Promise<JobProgram> {
  const command = flags.run ?? (flags.harness ? undefined : agent.entry.command);
  const words = flags.run !== undefined || command?.length ? commandWords(command!) : undefined;
  const directory = expandPath(
    flags.workingDirectory ?? (agent.entry.working_directory || "."),
    world,
  );
  if (words && !namesBundledRunner(words, world.env, directory)) {
    const [allowance] = flagsGiven(flags, ALLOW_FLAGS).map(longName);
    if (allowance) {
      throw usageError(
        `${allowance} applies to the bundled runners, and a command of your own has no sandbox.`,
        "Leave it out, or choose a runner with --harness in place of the command.",
      );
    }
    if (flags.maxCost) throw costUnknown("a command of your own");
    return { command: words };
  }
  const runner = (await HOSTS[harnessNamed(flags.harness) ?? DEFAULT_HARNESS].load()).runner!;
  if (flags.maxCost && !runner.measuresCost) throw costUnknown(runner.name);
  return { runner, confinement: confinementOf(flags, world, runner), maxCostUsd: flags.maxCost };
}

function costUnknown(program: string): Error {
  return usageError(
    `--max-cost cannot be kept, because ${program} does not report what it spends.`,
    "Limit jobs with --timeout instead.",
  );
}

/** Throws for whatever would fail every job. A relative program is pinned to `directory`. */
export async function provenProgram(
  program: JobProgram,
  env: Env,
  directory: string,
): Promise<JobProgram> {
  if ("runner" in program) {
    const { runner, confinement } = program;
    if (confinement.sandbox && !HAS_SANDBOX) throw noSandboxOnWindows();
    const hostEnv = confinement.sandbox ? withTrustedPath(env, confinement.writable) : env;
    await runner.check({ env: hostEnv, directory, confinement });
    return program;
  }
  const [name = "", ...args] = program.command;
  const command = [requireProgram(name, env, directory), ...args];
  checkTemplate(command);
  return { command };
}

/** How the server knows this listener: its process id, and what it declares. */
export function runtimeOf(
  flags: ListenFlags,
  program: JobProgram,
): { processId: string; declaration: Declaration } {
  const harness = "runner" in program ? program.runner.name : flags.harness;
  return {
    processId: `listener-${harness ?? "default"}`,
    declaration: {
      runtime_kind: flags.runtimeKind ?? harness ?? "custom",
      capabilities: {
        delivery: "push",
        heartbeat: true,
        resume: flags.resume,
        interception: "none",
        max_concurrent_subjects: flags.maxConcurrent ?? 1,
      },
    },
  };
}
