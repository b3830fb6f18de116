import type { Command, CommandGroup } from "./command.ts";
import { accountCommands } from "./commands/account/index.ts";
import { deliveryCommands } from "./commands/delivery/index.ts";
import { hostSetupCommands } from "./commands/hosts/index.ts";
import { installCommands } from "./commands/install/index.ts";
import { listeningCommands } from "./commands/listening/index.ts";
import { completions } from "./commands/machine/completions.ts";
import { machineCommands } from "./commands/machine/index.ts";
import { runnerConfig } from "./commands/machine/runner_config.ts";
import { serviceRun } from "./commands/machine/service.ts";
import { hostCommands } from "./commands/sessions/for_hosts.ts";
import { inboxMonitor } from "./commands/sessions/inbox_monitor.ts";
import { sessionCommands } from "./commands/sessions/index.ts";
import { subsetCommands } from "./commands/subset/index.ts";

/** Every command, in the order of the help page. */
export const commandTable: readonly CommandGroup[] = [
  { title: "Signing in", commands: accountCommands },
  { title: "Working unattended", commands: listeningCommands },
  { title: "Interactive sessions", commands: sessionCommands },
  {
    title: "This machine",
    commands: [...machineCommands, completions(() => commands), ...installCommands],
  },
  { title: "Coding agents, by hand", advanced: true, commands: hostSetupCommands },
  { title: "Work that Papaya delivers elsewhere", advanced: true, commands: deliveryCommands },
  { title: "Smaller MCP servers", advanced: true, commands: subsetCommands },
  {
    title: "Run by other programs",
    advanced: true,
    commands: [...hostCommands, inboxMonitor, runnerConfig, serviceRun],
  },
];

export const commands: readonly Command[] = commandTable.flatMap((group) => group.commands);
