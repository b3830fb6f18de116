/**
 * The commands that hosts run, without the rest of the table to load.
 *
 * @module
 */

import { hostCommands } from "./commands/sessions/for_hosts.ts";
import { findCommand, runCommand } from "./run.ts";

export function main(argv: readonly string[]): Promise<number> {
  const command = findCommand(hostCommands, argv);
  return command
    ? runCommand(command, argv)
    : import("./commands.entry.ts").then((everything) => everything.main(argv));
}
