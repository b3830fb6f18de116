/**
 * The coding agents, by their names in `config.json`. Any layer may import this.
 *
 * @module
 */

import { type Env, variable } from "../lib/env.ts";
import { claude } from "./claude/host.ts";
import { codex } from "./codex/host.ts";
import { cursor } from "./cursor/host.ts";
import { gemini } from "./gemini/host.ts";
import type { HookDialect, HookPoint } from "./host.ts";

export const HOSTS = { claude, codex, cursor, gemini };

export type Harness = keyof typeof HOSTS;
export const HARNESSES = Object.keys(HOSTS) as Harness[];
export const DEFAULT_HARNESS: Harness = "claude";

const aliases = Object.fromEntries(HARNESSES.map((name) => [HOSTS[name].runtimeKind, name]));
/** For `--harness`, whose value is then a key of `HOSTS`. */
export const harnessChoices = { choices: HARNESSES, aliases };
/** For a `--harness` that runs jobs, whose value is then a runtime kind. */
export const runnerChoices = {
  choices: Object.values(HOSTS).filter((host) => host.runsJobs).map((host) => host.runtimeKind),
  aliases: Object.fromEntries(HARNESSES.map((name) => [name, HOSTS[name].runtimeKind])),
};

export function harnessNamed(name: string | null | undefined): Harness | undefined {
  return HARNESSES.find((key) => [key, HOSTS[key].runtimeKind].includes(name?.toLowerCase() ?? ""));
}

/** The harness that started this process, as far as its environment tells. */
export function harnessOf(env: Env): Harness | undefined {
  return harnessNamed(variable(env, "PAPAYA_HARNESS")) ??
    HARNESSES.find((key) => HOSTS[key].variables.some((name) => variable(env, name)));
}

export function dialectOf(harness: Harness = DEFAULT_HARNESS): HookDialect {
  return HOSTS[harness].dialect;
}

export function hookPointOf({ events }: HookDialect, event: unknown): HookPoint | undefined {
  return (Object.keys(events) as HookPoint[]).find((point) => events[point] === event);
}
