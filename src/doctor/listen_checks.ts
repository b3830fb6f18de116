/**
 * What `listen` checks at its start, run by `listen`'s own code so that the two cannot disagree.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import { DEFAULT_HARNESS, harnessNamed, HOSTS } from "../hosts/registry.ts";
import { noSandboxOnWindows } from "../hosts/runner/check.ts";
import type { JobProgram } from "../jobs/setting.ts";
import { isUserError } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { parseFlags } from "../lib/flags.ts";
import { HAS_SANDBOX } from "../lib/platform.ts";
import type { World } from "../lib/world.ts";
import { listenFlags } from "../listener/flags.ts";
import { type Check, fail, ok, warn } from "./check.ts";

export async function listenChecks(connection: Connection, world: World): Promise<Check[]> {
  const { agent, harness = DEFAULT_HARNESS } = connection;
  const { runsJobs } = HOSTS[harness];
  const words = [
    `--agent=${agent.ref}`,
    ...runsJobs && harness !== DEFAULT_HARNESS ? [`--harness=${harness}`] : [],
    // Nothing can be done about that here, and the other checks still matter.
    ...HAS_SANDBOX ? [] : ["--no-sandbox"],
  ];
  const { planOf } = await import("../listener/listen.entry.ts");
  const provenIn = async (...more: string[]): Promise<Check[]> => {
    const plan = await planOf(parseFlags(listenFlags, [...words, ...more], "").values, world);
    return (await plan.prove()).flatMap(({ program }) => programChecks(agent.ref, program, world));
  };
  try {
    return await provenIn().catch(async (error) => {
      const isStored = (agent.entry.working_directory || ".") !== ".";
      if (isStored || !isUserError(error) || !error.code?.startsWith("working_directory_")) {
        throw error;
      }
      // This folder is only where doctor was started, and the other checks need one.
      const scratch = Deno.makeTempDirSync();
      const others = await provenIn(`--working-directory=${scratch}`).finally(() =>
        remove(scratch)
      );
      return [
        ...others,
        warn("directory", `listen would not start here. ${error.message}`, error.hint),
      ];
    });
  } catch (error) {
    if (!isUserError(error)) throw error;
    if (error.code === "runtime_unavailable") return [warn("runtime", error.message, error.hint)];
    // Someone whose host runs no jobs may never listen.
    const problem = runsJobs || agent.entry.command?.length ? fail : warn;
    return [
      problem(
        error.code === "sandbox_unavailable" ? "sandbox" : "harness",
        error.message,
        error.hint,
      ),
    ];
  }
}

function programChecks(ref: string, program: JobProgram, { env }: World): Check[] {
  if ("command" in program) return [ok("harness", `@${ref} runs ${program.command[0]}.`)];
  const harness = harnessNamed(program.runner.name)!;
  const { label } = HOSTS[harness];
  const found = ok("harness", `${label} is on PATH.`);
  if (program.runner.optsOut?.(env)) {
    const fix = "Unset PAPAYA_CLAUDE_PERMISSION_MODE, unless this machine is disposable.";
    return [found, warn("sandbox", `${label} would run jobs with no sandbox.`, fix)];
  }
  if (!HAS_SANDBOX) {
    const { message, hint } = noSandboxOnWindows();
    return [found, warn("sandbox", `listen would not start as it is. ${message}`, hint)];
  }
  return [found, ok("sandbox", `${label} can sandbox its jobs.`)];
}
