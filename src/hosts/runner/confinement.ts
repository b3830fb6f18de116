/**
 * What the flags of `listen` allow a job. A host's sandbox would silently ignore a malformed entry,
 * so each is checked here.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { existingPath } from "../../lib/paths.ts";
import { expandPath, findProgram } from "../../lib/platform.ts";

export interface Confinement {
  /** `false` only when the user has opted out. */
  readonly sandbox: boolean;
  readonly hosts: readonly string[];
  /** Of this machine. */
  readonly ports: readonly number[];
  /** Real paths, like `writable`. */
  readonly readable: readonly string[];
  readonly writable: readonly string[];
  readonly variables: readonly string[];
  /** The names of MCP servers in the person's own settings. */
  readonly servers: readonly string[];
}

export const ALLOW_FLAGS = [
  "allowHost",
  "allowPort",
  "allowRead",
  "allowWrite",
  "allowEnv",
  "allowMcp",
] as const;

type ConfinementFlags = Record<typeof ALLOW_FLAGS[number], string[]> & { noSandbox: boolean };
type Place = { env: Env; cwd: string };

const HOST = /^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;

export function isThisMachine(host: string): boolean {
  return /^((.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[?::1\]?)$/.test(host);
}

function host(given: string): string {
  const name = given.trim().toLowerCase();
  if (isThisMachine(name.replace(/(?<!:):\d+$/, ""))) {
    throw usageError(
      `--allow-host cannot be "${given}": a job's sandbox has a localhost of its own.`,
      "Name the service's port, such as --allow-port 5432.",
    );
  }
  if (HOST.test(name)) return name;
  throw usageError(
    `--allow-host cannot be "${given}".`,
    "Give one name with no scheme, port or path, such as github.com or *.npmjs.org.",
  );
}

function port(given: string, { env, cwd }: Place): number {
  const number = /^\d+$/.test(given) ? Number(given) : 0;
  if (number < 1024 || number > 65535) {
    throw usageError(`--allow-port cannot be "${given}".`, "Give one port, from 1024 to 65535.");
  }
  if (Deno.build.os !== "linux" || findProgram("socat", env, cwd)) return number;
  throw usageError("--allow-port needs socat on PATH.", "Install the socat package.");
}

function path(flag: "--allow-read" | "--allow-write", given: string, place: Place): string {
  const real = given ? existingPath(expandPath(given, place)) : undefined;
  if (real && (flag === "--allow-read" || Deno.statSync(real).isDirectory)) return real;
  throw usageError(`${flag} names "${given}", which is not a folder.`, "Create it first.");
}

function variableName(given: string, { env }: Place): string {
  // What follows an `=` may be a secret, so it is not repeated.
  const shown = given.replace(/=.*/s, "=…");
  if (!/^[A-Za-z_]\w*$/.test(given) || given === "PAPAYA_AGENT_TOKEN") {
    throw usageError(
      `--allow-env cannot be "${shown}".`,
      "Give one variable's name, without its value. Papaya's token never reaches a job.",
    );
  }
  if (env[given] !== undefined) return given;
  throw usageError(
    `--allow-env names ${given}, which is not set.`,
    "Export it first, or for a service write it in service.env.",
  );
}

export function confinementOf(
  flags: ConfinementFlags,
  place: Place,
  runner: { optsOut?(env: Env): boolean },
): Confinement {
  const each = <T>(given: string[], read: (text: string) => T): T[] => [
    ...new Set(given.map(read)),
  ];
  return {
    sandbox: !runner.optsOut?.(place.env) && !flags.noSandbox,
    hosts: each(flags.allowHost, host),
    ports: each(flags.allowPort, (given) => port(given, place)),
    readable: each(flags.allowRead, (given) => path("--allow-read", given, place)),
    writable: each(flags.allowWrite, (given) => path("--allow-write", given, place)),
    variables: each(flags.allowEnv, (given) => variableName(given, place)),
    servers: each(flags.allowMcp, (given) => given),
  };
}

/** Those of the person's `own` servers that a job gets. `adding` is the host's command for one. */
export function allowedServers(
  { servers }: Confinement,
  own: Record<string, unknown>,
  adding: string,
): Record<string, unknown> {
  // One of Papaya's would act as whoever connected last, outside this job's rules.
  const usable = Object.keys(own)
    .filter((name) =>
      name !== "papaya" && !/papaya-(agent|mcp)|trypapaya\.ai/.test(JSON.stringify(own[name]))
    );
  const unknown = servers.find((name) => !usable.includes(name));
  if (unknown === undefined) return Object.fromEntries(servers.map((name) => [name, own[name]]));
  throw usageError(
    `--allow-mcp names "${unknown}", which is not among your own MCP servers for jobs.`,
    `${usable.length ? `Choose from ${usable.join(", ")}, or add` : "Add"} it with ${adding}.`,
  );
}
