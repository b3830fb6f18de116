/**
 * What in the home is ours. A person may keep files of their own there, such as a runner script.
 *
 * @module
 */

import { join } from "pathe";
import { ifExists, remove } from "../lib/files.ts";

const FOLDERS = [
  "context-cache",
  "job-logs",
  "job-results",
  "listener",
  "plugin",
  "services",
  "sessions",
];

/** With a dot in front, each is that file's lock or an unfinished write of it. */
const FILES = [
  /^\.?(config\.json|connect-token|events-cursor-|hook\.log|service\.env)/,
  /^\.?renew-.*\.stamp/,
  /^\.(config|connections|context-cache|session)\.lock$/,
];

/** Deletes all that is ours, and the home if that empties it. Returns the names that remain. */
export function clearHome(home: string): string[] {
  const names = ifExists(() => Array.from(Deno.readDirSync(home), ({ name }) => name)) ?? [];
  const isOurs = (name: string): boolean =>
    FOLDERS.includes(name) || FILES.some((pattern) => pattern.test(name));
  for (const name of names.filter(isOurs)) remove(join(home, name));
  const others = names.filter((name) => !isOurs(name));
  if (!others.length) remove(home);
  return others.sort();
}
