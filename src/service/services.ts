/**
 * The listeners that are installed as services on this machine.
 *
 * @module
 */

import { homeOf, inHome } from "../home/home.ts";
import type { Env } from "../lib/env.ts";
import { usageError, UserError } from "../lib/errors.ts";
import { ifExists, readText, remove } from "../lib/files.ts";
import { join } from "../lib/paths.ts";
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
    hint: "Have Task Scheduler or another supervisor run papaya-agent listen.",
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
): { definition: string; log: string; refusal: string } {
  const manager = serviceManager();
  const own = inHome(homeOf(place), "services", name);
  return {
    definition: join(manager.folder(place.env), manager.fileName(name)),
    log: `${own}.log`,
    refusal: `${own}.stopped`,
  };
}

export function installedServices({ env }: Place): string[] {
  if (!MANAGER) return [];
  return (ifExists(() => Array.from(Deno.readDirSync(MANAGER.folder(env)))) ?? [])
    .map((file) => MANAGER.filePattern.exec(file.name))
    .flatMap((found) => found ? [found[1] ?? DEFAULT_NAME] : []).sort();
}

/** Stops and removes the named services, by default all. Returns the files that it deleted. */
export async function removeServices(
  place: Place,
  names = installedServices(place),
): Promise<string[]> {
  for (const name of names) {
    await serviceManager().stop(name, place.env);
    Object.values(serviceFiles(name, place)).forEach(remove);
  }
  return names.map((name) => serviceFiles(name, place).definition);
}

export interface ServiceReport {
  name: string;
  file: string;
  running: boolean;
  pid: number | null;
  state: string;
  /** Why it gave up, and what to do about it. */
  stopped_because: string | null;
  restart_command: string;
  log_command: string;
}

export async function serviceReport(name: string, place: Place): Promise<ServiceReport> {
  const manager = serviceManager();
  const files = serviceFiles(name, place);
  const { pid, detail } = await manager.state(name, place.env);
  const refusal = readText(files.refusal)?.trim();
  const waits = pid !== undefined && refusal !== undefined;
  return {
    name,
    file: files.definition,
    running: pid !== undefined && !waits,
    pid: pid ?? null,
    state: waits ? "waiting for a token that works" : detail,
    stopped_because: refusal ?? null,
    restart_command: shellLine(manager.restartCommand(name)),
    log_command: shellLine(manager.logCommand(name, files.log)),
  };
}
