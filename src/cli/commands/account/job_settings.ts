/**
 * How an agent's jobs run on this machine: the command, where, and for how long.
 *
 * Each setting is read by one function, whether it was typed at a prompt or given as a flag.
 *
 * @module
 */

import type { AgentEntry } from "../../../home/config_schema.ts";
import { BUNDLED_RUNNER } from "../../../jobs/command/bundled_name.ts";
import { commandWords } from "../../../jobs/command/template.ts";
import { checkWorkingDirectory, directoryWithin } from "../../../jobs/working_directory.ts";
import { usageError } from "../../../lib/errors.ts";
import { flagsGiven, type FlagValues, parseNumber } from "../../../lib/flags.ts";
import { expandPath } from "../../../lib/platform.ts";
import { joinCommand } from "../../../lib/shell.ts";
import type { World } from "../../../lib/world.ts";
import type { Prompter } from "../../../signin/prompter.ts";

/** Stored as it is, and means wherever `listen` is started. */
const HERE = ".";

export const jobSettingFlags = {
  command: {
    value: "CMD",
    help: `What runs for a job (${BUNDLED_RUNNER}: Claude Code, sandboxed)`,
  },
  workingDirectory: { value: "DIR", help: "Where jobs run (., wherever listen is started)" },
  allowDirectory: {
    value: "DIR",
    repeatable: true,
    help: "Where a job may ask to run; repeatable (the working directory)",
  },
  timeout: { value: "SECONDS", number: "seconds", help: "Stop a job after this long (0, never)" },
} as const;

export type JobSettingFlags = FlagValues<typeof jobSettingFlags>;

export function anySettingIn(flags: JobSettingFlags): boolean {
  return flagsGiven(flags, Object.keys(jobSettingFlags)).length > 0;
}

/** What the flags give, over what `entry` has. */
export function settingsFromFlags(
  entry: AgentEntry,
  { command, workingDirectory, allowDirectory, timeout }: JobSettingFlags,
  world: World,
): AgentEntry {
  const directory = workingDirectory === undefined
    ? entry.working_directory ?? HERE
    : readDirectory(workingDirectory, entry, world);
  const allowed = allowDirectory.length ? allowDirectory : usualAllowed(entry, directory);
  return {
    command: command === undefined ? entry.command : readCommand(command),
    working_directory: directory,
    allowed_working_directories: readAllowed(allowed, directory, entry, world),
    timeout_seconds: timeout ?? entry.timeout_seconds ?? 0,
  };
}

/** Asks for each setting, offering what `entry` has. */
export async function askSettings(
  name: string,
  entry: AgentEntry,
  prompter: Prompter,
  world: World,
): Promise<AgentEntry> {
  const command = await prompter.ask({
    label: `Command for ${name}`,
    fallback: Array.isArray(entry.command)
      ? joinCommand(entry.command)
      : entry.command || BUNDLED_RUNNER,
    parse: readCommand,
  });
  const directory = await prompter.ask({
    label: `Working directory for ${name}`,
    fallback: entry.working_directory ?? HERE,
    parse: (answer) => readDirectory(answer, entry, world),
  });
  const usual = usualAllowed(entry, directory);
  const allowed = await prompter.ask({
    label: "Allowed working directories, separated by commas",
    fallback: usual.join(", "),
    parse(answer) {
      // A folder that is already listed may have a comma in its name.
      const paths = answer === usual.join(", ") ? usual : answer.split(/\s*,\s*/).filter(Boolean);
      return readAllowed(paths, directory, entry, world);
    },
  });
  const timeout = await prompter.ask({
    label: "Timeout in seconds, 0 for none",
    fallback: String(entry.timeout_seconds ?? 0),
    parse: (answer) => parseNumber("The timeout", answer, "seconds"),
  });
  return {
    command,
    working_directory: directory,
    allowed_working_directories: allowed,
    timeout_seconds: timeout,
  };
}

/** The bundled runner is stored as no command at all, which the Python client understands too. */
function readCommand(text: string): string[] | undefined {
  return text.trim() === BUNDLED_RUNNER ? undefined : commandWords(text);
}

/** A path that is already in the entry is left as it is, so that changing the rest cannot fail. */
function readDirectory(text: string, entry: AgentEntry, world: World): string {
  const kept = [HERE, entry.working_directory, ...entry.allowed_working_directories ?? []];
  return kept.includes(text) ? text : checkWorkingDirectory(expandPath(text, world), world.env);
}

/** A list that only repeated the working directory follows it when it moves. */
function usualAllowed(entry: AgentEntry, directory: string): string[] {
  const stored = entry.allowed_working_directories;
  const follows = !stored ||
    (stored.length === 1 && stored[0] === (entry.working_directory ?? HERE));
  return follows ? [directory] : stored;
}

function readAllowed(
  paths: readonly string[],
  directory: string,
  entry: AgentEntry,
  world: World,
): string[] {
  const allowed = paths.map((path) => readDirectory(path, entry, world));
  const roots = allowed.map((path) => expandPath(path, world));
  const settled = directory === HERE || allowed.includes(directory);
  if (settled || directoryWithin(expandPath(directory, world), world.cwd, roots)) {
    return allowed;
  }
  throw usageError(
    `The working directory ${directory} is not inside an allowed directory.`,
    "Allow it too, or a folder above it, with --allow-directory.",
  );
}
