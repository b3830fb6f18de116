/**
 * The listeners that are installed as services on this machine.
 *
 * @module
 */

import { homeOf, inHome } from "../home/home.ts";
import type { Env } from "../lib/env.ts";
import { usageError, UserError } from "../lib/errors.ts";
import { exists, filesIn, readText, remove } from "../lib/files.ts";
import { basename, join, realPath } from "../lib/paths.ts";
import { shellLine } from "../lib/shell.ts";
import { launchd } from "./launchd.ts";
import { DEFAULT_NAME, type ServiceManager } from "./manager.ts";
import { systemd } from "./systemd.ts";

type Place = { env: Env; cwd: string };

const MANAGER = ({ linux: systemd, darwin: launchd } as Record<string, ServiceManager>)[
  Deno.build.os
];

export function serviceManager(): ServiceManager {
  if (MANAGER) return MANAGER;
  throw new UserError("Services need systemd or launchd.", {
    hint: "Install it in WSL 2, or have Task Scheduler run papaya-agent listen --no-sandbox, " +
      "which gives jobs all that your account can do.",
  });
}

export function serviceName(given = DEFAULT_NAME): string {
  if (/^[a-z0-9][a-z0-9-]{0,39}$/.test(given)) return given;
  throw usageError(`--name cannot be "${given}".`, "Use up to 40 of a-z, 0-9 and dashes.");
}

/** Variables for every service, which may be secret: jobs cannot read the client's home. */
export function variablesFile(place: Place): string {
  return inHome(homeOf(place), "service.env");
}

export function serviceFiles(
  name: string,
  place: Place,
): { definition: string; log: string; reason: string } {
  const manager = serviceManager();
  const own = inHome(homeOf(place), "services", name);
  const places = manager.folders(place.env).map((folder) => join(folder, manager.fileName(name)));
  return {
    definition: places.find(exists) ?? places[0]!,
    log: `${own}.log`,
    reason: `${own}.stopped`,
  };
}

export function installedServices({ env }: Place): string[] {
  if (!MANAGER) return [];
  const names = MANAGER.folders(env).flatMap(filesIn)
    .map((file) => MANAGER.filePattern.exec(basename(file)))
    .flatMap((found) => found ? [found[1] ?? DEFAULT_NAME] : []);
  return [...new Set(names)].sort();
}

/** Stops and removes the named services, by default all. Returns the files that it deleted. */
export async function removeServices(
  place: Place,
  names = installedServices(place),
): Promise<string[]> {
  return await Array.fromAsync(names, async (name) => {
    const files = serviceFiles(name, place);
    // What we found may be the manager's link to the file, which stopping removes.
    const target = realPath(files.definition);
    await serviceManager().stop(name, place.env);
    [target, ...Object.values(files)].forEach(remove);
    return files.definition;
  });
}

export interface ServiceReport {
  name: string;
  file: string;
  running: boolean;
  pid: number | null;
  state: string;
  /** Why it last ended, and what to do about it. */
  stopped_because: string | null;
  restart_command: string;
  log_command: string;
}

export async function serviceReport(name: string, place: Place): Promise<ServiceReport> {
  const manager = serviceManager();
  const files = serviceFiles(name, place);
  const { pid, detail, restartCommand } = await manager.state(
    { name, file: files.definition },
    place.env,
  );
  const reason = readText(files.reason)?.trim();
  const waits = pid !== undefined && reason !== undefined;
  return {
    name,
    file: files.definition,
    running: pid !== undefined && !waits,
    pid: pid ?? null,
    state: waits ? "waiting for a token that works" : detail,
    stopped_because: reason ?? null,
    restart_command: shellLine(restartCommand),
    log_command: shellLine(manager.logCommand(name, files.log)),
  };
}

/** For someone who has just connected, and may think that work now arrives. Never rejects. */
export async function stoppedServiceNotices(place: Place): Promise<string[]> {
  const reports = installedServices(place).map((name) => serviceReport(name, place));
  return (await Promise.all(reports).catch(() => [])).filter(({ running }) => !running)
    .map(({ name, pid, restart_command }) =>
      pid === null
        ? `The service "${name}" is stopped. Start it with: ${restart_command}`
        : `The service "${name}" starts within a minute, if this is the agent that it waits for.`
    );
}
