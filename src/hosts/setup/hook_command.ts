/**
 * How a host's files must spell a hook of ours, on each system.
 *
 * @module
 */

import type { System } from "../../lib/path_syntax.ts";
import { batchArguments, isParsedByCmd, quote, quoteForAnyShell } from "../../lib/shell.ts";

export interface HookProgram {
  readonly system: System;
  readonly executable: string;
  /** A home that was moved by a variable, which the host may be started without. */
  readonly home?: string;
}

/**
 * A line for the host's shell. `overridable` lets `PAPAYA_AGENT_BIN` name another executable, and
 * needs a POSIX shell.
 */
export function hookLine(
  { system, executable, home }: HookProgram,
  words: string,
  { overridable = false } = {},
): string {
  if (system === "windows") {
    const flag = home ? ` --home ${quoteForAnyShell(home)}` : "";
    return `${quoteForAnyShell(executable)} ${words}${flag}`;
  }
  const env = home ? `env PAPAYA_AGENT_HOME=${quote(home, "sh")} ` : "";
  const path = quote(executable, "sh");
  return overridable
    ? `bin=\${PAPAYA_AGENT_BIN:-${path}}; exec ${env}"$bin" ${words}`
    : `${env}${path} ${words}`;
}

/** For a host on Windows that uses no shell, and so can start only an `.exe`. `cmd` is cmd.exe's path. */
export function hookExec(
  { executable, home }: HookProgram,
  words: string,
  cmd: string,
): { command: string; args: string[] } {
  const args = [...words.split(" "), ...home ? ["--home", home] : []];
  return isParsedByCmd(executable, "windows")
    ? { command: cmd, args: batchArguments([executable, ...args]) }
    : { command: executable, args };
}
