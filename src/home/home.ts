/**
 * The folder that holds the client's state, and the names in it that are ours. A person may keep
 * files of their own there, such as a runner script.
 *
 * @module
 */

import { type Env, variable } from "../lib/env.ts";
import { filesIn, remove } from "../lib/files.ts";
import { basename, join } from "../lib/paths.ts";
import { expandPath, userHome } from "../lib/platform.ts";

const NAMES = [
  ".config.lock",
  ".connections.lock",
  ".context-cache.lock",
  ".session.lock",
  "context-cache",
  "folder-locks",
  "in-place",
  "job-logs",
  "job-results",
  "listener",
  "plugin",
  "services",
  "sessions",
] as const;

/** Files whose names go on after this. With a dot in front, each is a lock or an unfinished write. */
const STEMS = [
  "config.json",
  "connect-token",
  "events-cursor-",
  "hook.log",
  "service.env",
] as const;

type Name =
  | typeof NAMES[number]
  | `${"" | "."}${typeof STEMS[number]}${string}`
  | `renew-${string}.stamp`;

/** It is created by the first write. */
export function homeOf(world: { env: Env; cwd: string }): string {
  const chosen = variable(world.env, "PAPAYA_AGENT_HOME");
  return chosen ? expandPath(chosen, world) : join(userHome(world.env), ".papaya-agent");
}

/** Takes only a name that `clearHome` knows, so that nothing of ours outlasts an uninstall. */
export function inHome(home: string, name: Name, ...below: string[]): string {
  return join(home, name, ...below);
}

/** Deletes all that is ours, and the home if that empties it. Returns the names that remain. */
export function clearHome(home: string): string[] {
  const isOurs = (name: string): boolean =>
    NAMES.some((ours) => ours === name) || /^\.?renew-.*\.stamp/.test(name) ||
    STEMS.some((stem) => name.replace(/^\./, "").startsWith(stem));
  const names = filesIn(home).map((path) => basename(path));
  for (const name of names.filter(isOurs)) remove(join(home, name));
  const others = names.filter((name) => !isOurs(name));
  if (!others.length) remove(home);
  return others.sort();
}
