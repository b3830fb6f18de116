/**
 * A checkout of Papaya's always-on runtime, which listens in our place.
 *
 * Its `bin/ppy` is a repository's code. It runs only for `listen`, in a folder that the person
 * named, and if git tracks it: a file that a job or a download left there does not count.
 *
 * @module
 */

import * as z from "zod/mini";
import { resolveConnection } from "../agent/connection.ts";
import { DEFAULT_HARNESS, harnessNamed } from "../hosts/registry.ts";
import { checkWorkingDirectory } from "../jobs/working_directory.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { exists } from "../lib/files.ts";
import { runInForeground } from "../lib/foreground.ts";
import { tryParse } from "../lib/json.ts";
import { join } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import { capture } from "../lib/process.ts";
import { VERSION } from "../lib/self.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import type { ListenFlags } from "./flags.ts";

const PROGRAM = "bin/ppy";
/** A first start may have to install the runtime's own packages. */
const [QUICK_MS, PREPARING_MS] = [10_000, 180_000];

const capabilitiesSchema = z.object({ protocol: z.literal(1), modes: z.array(z.unknown()) });

/** The folder that the flag or the agent's settings name. `.` names none. */
export function namedDirectory(flags: ListenFlags, world: World): string | undefined {
  if (flags.workingDirectory !== undefined) return flags.workingDirectory;
  try {
    const harness = harnessNamed(flags.harness) ?? DEFAULT_HARNESS;
    const stored =
      resolveConnection(world, { agent: flags.agent, harness }).agent.entry.working_directory;
    return stored && /^(~|[/\\]|\w:)/.test(stored) ? expandPath(stored, world) : undefined;
  } catch (error) {
    if (isUserError(error)) return undefined;
    throw error;
  }
}

export function isRuntimeDirectory(directory: string): boolean {
  return [PROGRAM, ".ppy"].every((name) => exists(join(directory, name)));
}

export function runtimeRefusal(directory: string, problem: string, hint: string): UserError {
  return new UserError(`${directory} holds Papaya's runtime, ${problem}.`, {
    hint,
    code: "runtime_unavailable",
  });
}

/** Resolves with the runtime's exit status. `argv` is what followed `listen`. */
export async function handOver(
  named: string,
  { argv, mode, onPreparing }: {
    argv: readonly string[];
    mode: "terminal" | "supervised";
    onPreparing(): void;
  },
  world: World,
): Promise<number> {
  const cwd = checkWorkingDirectory(named, world.env);
  const env = { ...world.env, PAPAYA_HOST_CLIENT_VERSION: VERSION };
  const program = join(cwd, PROGRAM);
  const listed = await capture({
    argv: ["git", "-c", "core.fsmonitor=false", "ls-files", "--stage", PROGRAM],
    cwd,
    env,
  });
  if (!listed.stdout.startsWith("100")) {
    throw runtimeRefusal(
      cwd,
      `but git does not track its ${PROGRAM}`,
      "Use a clone of the runtime, or name another folder.",
    );
  }

  const ask = async (timeoutMs: number) => {
    const late = AbortSignal.timeout(timeoutMs);
    const answer = await capture({
      argv: [program, "capabilities", "--json"],
      cwd,
      env,
      signal: late,
      timeoutMs: 2 * timeoutMs,
    });
    return late.aborted ? undefined : answer;
  };
  const answer = await ask(QUICK_MS).then((quick) => quick ?? (onPreparing(), ask(PREPARING_MS)))
    .catch((error) => {
      if (!isUserError(error)) throw error;
      return { exitCode: 1, stdout: "", stderr: error.message };
    });
  const offered = answer?.exitCode === 0 &&
    capabilitiesSchema.safeParse(tryParse(answer.stdout)).data;
  if (offered && offered.modes.includes(mode)) {
    return await runInForeground([program, "serve", ...argv], { cwd, env });
  }
  const reason = answer ? oneLine(answer.stderr, 300) : "no answer";
  throw runtimeRefusal(
    cwd,
    `which does not offer protocol 1 in ${mode} mode${reason && ` (${reason})`}`,
    `Update it, and try ${PROGRAM} capabilities --json there.`,
  );
}
