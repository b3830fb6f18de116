import type { Command, CommandGroup } from "./command.ts";
import { accountCommands } from "./commands/account/index.ts";
import { installCommands } from "./commands/install/index.ts";
import { listeningCommands } from "./commands/listening/index.ts";
import { completions } from "./commands/machine/completions.ts";
import { machineCommands } from "./commands/machine/index.ts";
import { sessionCommands } from "./commands/sessions/index.ts";
import { subsetCommands } from "./commands/subset/index.ts";

/** Every command, in the order of the help page. */
export const commandTable: readonly CommandGroup[] = [
  { title: "Signing in", commands: accountCommands },
  { title: "Working unattended", commands: listeningCommands },
  { title: "Interactive sessions", commands: sessionCommands },
  { title: "Smaller MCP servers", commands: subsetCommands },
  {
    title: "This machine",
    commands: [...machineCommands, completions(() => commands), ...installCommands],
  },
];

export const commands: readonly Command[] = commandTable.flatMap((group) => group.commands);
