/**
 * What can be checked without asking Papaya.
 *
 * @module
 */

import { dirname } from "pathe";
import { join as shellLine } from "shlex";
import type { Connection } from "../agent/connection.ts";
import { type Harness, HOSTS } from "../hosts/registry.ts";
import { DEFAULT_CONFINEMENT } from "../hosts/runner/confinement.ts";
import { configPath, damagedConfigs } from "../home/config.ts";
import { homeOf, inHome } from "../home/home.ts";
import { namesBundledRunner } from "../jobs/command/bundled_name.ts";
import { commandWords } from "../jobs/command/template.ts";
import { isUserError } from "../lib/errors.ts";
import { exists, ifExists } from "../lib/files.ts";
import { realPath } from "../lib/paths.ts";
import { expandPath, findProgram, HAS_FILE_MODES } from "../lib/platform.ts";
import { requireProgram } from "../lib/process.ts";
import { lastingExecutable, PROGRAM } from "../lib/self.ts";
import type { World } from "../lib/world.ts";
import { installedServices, serviceReport, variablesFile } from "../service/services.ts";
import { readVariables } from "../service/variables_file.ts";
import { type Check, fail, ok, warn } from "./check.ts";

export function modeChecks(world: World): Check[] {
  const home = homeOf(world);
  if (!HAS_FILE_MODES || !exists(home)) return [];
  const secrets = [configPath(home), inHome(home, "connect-token"), variablesFile(world)];
  const modeOf = (path: string): number => ifExists(() => Deno.statSync(path).mode) ?? 0;
  const loose = [
    ...modeOf(home) & 0o022 ? [home] : [],
    ...[...secrets, ...damagedConfigs(home)].filter((path) => modeOf(path) & 0o077),
  ];
  if (!loose.length) return [ok("files", `Only you can read the tokens in ${home}.`)];
  const fix = `Run ${shellLine(["chmod", "go-rwx", ...loose])}`;
  return [fail("files", `Other users have access to ${loose.join(", ")}.`, fix)];
}

/** Our plugin names the executable in full, so this matters only to what a person types. */
export function pathChecks(world: World): Check[] {
  const own = lastingExecutable(world);
  const found = findProgram(PROGRAM, world.env, "/");
  if (found && realPath(found) === realPath(own)) return [ok("path", `${found} is on PATH.`)];
  const problem = found
    ? `Another ${PROGRAM} comes first on PATH: ${found}`
    : `${PROGRAM} is not on PATH.`;
  return [warn("path", problem, `Put ${dirname(own)} first on your PATH.`)];
}

export async function hostChecks(
  harness: Harness,
  agentRef: string | undefined,
  world: World,
): Promise<Check[]> {
  const { inspectHost } = await import("../hosts/setup/hosts.entry.ts");
  const setup = { env: world.env, cwd: world.cwd, executable: lastingExecutable(world) };
  return (await inspectHost(harness, setup, agentRef)).map(({ message, fix, harmless }) =>
    fix ? (harmless ? warn : fail)(harness, message, fix) : ok(harness, message)
  );
}

/** Whether `listen` could start a job for this connection. */
export async function workerChecks({ agent, harness }: Connection, world: World): Promise<Check[]> {
  const { command, working_directory } = agent.entry;
  const { env, cwd } = world;
  const words = command?.length && harness !== "codex" ? commandWords(command) : undefined;
  const directory = expandPath(working_directory || ".", world);
  if (words && !namesBundledRunner(words, env, directory)) {
    const program = requireProgram(words[0]!, env, directory);
    return [ok("harness", `@${agent.ref} runs ${program}.`)];
  }
  const runner = harness && (await HOSTS[harness].load()).runner;
  if (!runner) return [];
  const { label } = HOSTS[harness];
  const found = ok("harness", `${label} is on PATH.`);
  try {
    await runner.check({ env, directory: cwd, confinement: DEFAULT_CONFINEMENT });
  } catch (error) {
    if (!isUserError(error, "sandbox_unavailable")) throw error;
    return [found, fail("sandbox", error.message, error.hint)];
  }
  if (harness === "claude" && env.PAPAYA_CLAUDE_PERMISSION_MODE === "bypassPermissions") {
    const fix = "Unset PAPAYA_CLAUDE_PERMISSION_MODE, unless this machine is disposable.";
    return [found, warn("sandbox", `${label} would run jobs with no sandbox.`, fix)];
  }
  return [found, ok("sandbox", `${label} can sandbox its jobs.`)];
}

export function serviceChecks(world: World): Promise<Check[]> {
  readVariables(variablesFile(world));
  return Promise.all(
    installedServices(world).map(async (name) => {
      const { running, state, stopped_because, restart_command } = await serviceReport(name, world);
      if (running) return ok("service", `The service "${name}" is running.`);
      const message = `The service "${name}" is not running (${state}). ${stopped_because ?? ""}`;
      return fail("service", message, `Start it with ${restart_command}`);
    }),
  );
}
