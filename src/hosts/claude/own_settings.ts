/**
 * What a job takes from the person's own Claude Code settings.
 *
 * Claude Code adds up the lists of all its settings files, so what the person allowed for their own
 * sessions would widen every job's sandbox. A job gets a copy without those.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { exists } from "../../lib/files.ts";
import { isRecord } from "../../lib/json.ts";
import { join } from "../../lib/paths.ts";
import { allowedServers } from "../runner/confinement.ts";
import type { HostSetting } from "../runner/runner.ts";
import { serverFolder } from "../runner/sandbox.ts";
import { JsonFile } from "../setup/config_files.ts";
import { configFolder, serverFile } from "./install.ts";

type Table = Record<string, unknown>;

/** Each of these widens the sandbox, or runs a program outside it on the job's files. */
const DROPPED = ["permissions", "sandbox", "hooks", "enabledPlugins", "statusLine"];

const tableOf = (value: unknown): Table => isRecord(value) ? value : {};
const textsOf = (value: unknown): string[] =>
  Array.isArray(value) ? value.filter((text) => typeof text === "string") : [];

/** The files that can hold the person's sign-in. */
export function credentialFiles(env: Env): string[] {
  const folder = configFolder(env);
  return [join(folder, ".credentials.json"), join(folder, "settings.json"), serverFile({ env })];
}

export interface OwnSettings {
  /** The model, the provider and the like. */
  readonly general: Table;
  /** The names of the variables that they set. */
  readonly variables: string[];
  /** Commands that need no approval. They still run in the sandbox. */
  readonly allowedCommands: string[];
  readonly deniedTools: string[];
  readonly unreadable: string[];
}

export function ownSettings(env: Env): OwnSettings {
  const all = tableOf(new JsonFile(join(configFolder(env), "settings.json")).get());
  const permissions = tableOf(all.permissions);
  return {
    general: Object.fromEntries(Object.entries(all).filter(([key]) => !DROPPED.includes(key))),
    variables: Object.keys(tableOf(all.env)),
    allowedCommands: textsOf(permissions.allow).filter((rule) => /^Bash\b/.test(rule)),
    // Nobody is there to ask.
    deniedTools: [...textsOf(permissions.deny), ...textsOf(permissions.ask)],
    unreadable: textsOf(tableOf(tableOf(all.sandbox).filesystem).denyRead),
  };
}

export function ownInstructions(env: Env): string[] {
  return [join(configFolder(env), "CLAUDE.md")].filter(exists);
}

/** The servers that `--allow-mcp` names. */
export function ownServers({ env, confinement }: Pick<HostSetting, "env" | "confinement">): Table {
  const own = confinement.servers.length && new JsonFile(serverFile({ env })).get("mcpServers");
  return allowedServers(confinement, tableOf(own), "claude mcp add --scope user");
}

/** As a job gets them. Claude Code has no setting for where one starts. */
export function serversOfJob(setting: HostSetting): Table {
  const placed = (entry: unknown): unknown => {
    const { command, args } = tableOf(entry);
    if (!setting.policy || typeof command !== "string") return entry;
    const start = ["-c", 'cd "$0" && exec "$@"', serverFolder(setting.scratch), command];
    return { ...tableOf(entry), command: "/bin/sh", args: [...start, ...textsOf(args)] };
  };
  return Object.fromEntries(
    Object.entries(ownServers(setting)).map(([name, entry]) => [name, placed(entry)]),
  );
}
