/**
 * What can be checked without asking Papaya.
 *
 * @module
 */

import type { Harness } from "../hosts/registry.ts";
import { configPath, damagedConfigs } from "../home/config.ts";
import { homeOf, inHome } from "../home/home.ts";
import { exists, ifExists } from "../lib/files.ts";
import { dirname, isSameFile, nativePath } from "../lib/paths.ts";
import { findProgram, HAS_FILE_MODES } from "../lib/platform.ts";
import { lastingExecutable, PROGRAM } from "../lib/self.ts";
import { shellLine } from "../lib/shell.ts";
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
  if (found && isSameFile(found, own)) return [ok("path", `${found} is on PATH.`)];
  const problem = found
    ? `Another ${PROGRAM} comes first on PATH: ${found}`
    : `${PROGRAM} is not on PATH.`;
  return [warn("path", problem, `Put ${nativePath(dirname(own))} first on your PATH.`)];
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

/** Another Papaya server beside ours gives a session the tools of a second identity. */
export async function conflictChecks(harness: Harness, world: World): Promise<Check[]> {
  const { strayServers } = await import("../hosts/setup/hosts.entry.ts");
  return (await strayServers(harness, world)).map((id) =>
    warn(
      "conflict",
      `${id} is a Papaya server that is not this machine's own.`,
      `Run ${shellLine([PROGRAM, "harness-conflicts", "--remove", id])}`,
    )
  );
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
