/**
 * How a host is told to start our MCP server.
 *
 * @module
 */

import { systemProgram } from "../lib/platform.ts";
import { batchArguments, batchFileIn, isParsedByCmd } from "../lib/shell.ts";

interface ServerCommand {
  command: string;
  args: readonly string[];
}

/** Each host escapes a batch file's name in its own way, so we leave it only a plain one. */
export function serverCommand(executable: string, args: readonly string[]): ServerCommand {
  return isParsedByCmd(executable) && /[^\w:./-]/.test(executable)
    ? { command: systemProgram("cmd.exe"), args: batchArguments([executable, ...args]) }
    : { command: executable, args };
}

/** The executable that such a command comes down to. */
export function serverExecutable({ command, args }: ServerCommand): string {
  return isParsedByCmd(command) && batchFileIn(args) || command;
}
