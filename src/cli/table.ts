import type { Command, CommandGroup } from "./command.ts";
import { agentsAdd } from "./commands/account/agents_add.ts";
import { agentsEdit } from "./commands/account/agents_edit.ts";
import { agentsRemove } from "./commands/account/agents_remove.ts";
import { connect } from "./commands/account/connect.ts";
import { login } from "./commands/account/login.ts";
import { logout } from "./commands/account/logout.ts";
import { workspaces } from "./commands/account/workspaces.ts";
import { triggerClear, triggerList, triggerSet } from "./commands/delivery/trigger.ts";
import { webhookClear, webhookSet } from "./commands/delivery/webhook.ts";
import { harnessConflicts } from "./commands/hosts/conflicts.ts";
import { hooksInstall, hooksUninstall } from "./commands/hosts/hooks.ts";
import { run } from "./commands/hosts/run.ts";
import { uninstall } from "./commands/install/uninstall.ts";
import { update } from "./commands/install/update.ts";
import { controlCommands } from "./commands/listening/control.ts";
import { handBack } from "./commands/listening/hand_back.ts";
import { jobs, jobsDiff } from "./commands/listening/jobs.ts";
import { listen } from "./commands/listening/listen.ts";
import { logs } from "./commands/listening/logs.ts";
import { status } from "./commands/listening/status.ts";
import { completions } from "./commands/machine/completions.ts";
import { doctor, hooksDoctor } from "./commands/machine/doctor.ts";
import { runnerConfig } from "./commands/machine/runner_config.ts";
import {
  serviceInstall,
  serviceRun,
  serviceStatus,
  serviceUninstall,
} from "./commands/machine/service.ts";
import { hostCommands } from "./commands/sessions/for_hosts.ts";
import { inbox } from "./commands/sessions/inbox.ts";
import { inboxMonitor } from "./commands/sessions/inbox_monitor.ts";
import { onCall } from "./commands/sessions/on_call.ts";
import { sessions } from "./commands/sessions/sessions.ts";
import { mcpDoctor } from "./commands/subset/doctor.ts";
import { listAgents } from "./commands/subset/list_agents.ts";
import { personaPrompt } from "./commands/subset/persona_prompt.ts";
import { printConfig } from "./commands/subset/print_config.ts";
import { serve } from "./commands/subset/serve.ts";

/** Every command, in the order of the help page. */
export const commandTable: readonly CommandGroup[] = [
  {
    title: "Signing in",
    commands: [connect, login, agentsAdd, agentsEdit, agentsRemove, workspaces, logout],
  },
  {
    title: "Working unattended",
    commands: [listen, status, jobs, jobsDiff, ...controlCommands, logs, handBack],
  },
  { title: "Interactive sessions", commands: [sessions, inbox, onCall] },
  {
    title: "This machine",
    commands: [
      serviceInstall,
      serviceStatus,
      serviceUninstall,
      doctor,
      completions(() => commands),
      update,
      uninstall,
    ],
  },
  {
    title: "Coding agents, by hand",
    advanced: true,
    commands: [run, hooksInstall, hooksUninstall, hooksDoctor, harnessConflicts],
  },
  {
    title: "Work that Papaya delivers elsewhere",
    advanced: true,
    commands: [webhookSet, webhookClear, triggerSet, triggerList, triggerClear],
  },
  {
    title: "Smaller MCP servers",
    advanced: true,
    commands: [serve, printConfig, listAgents, personaPrompt, mcpDoctor],
  },
  {
    title: "Run by other programs",
    advanced: true,
    commands: [...hostCommands, inboxMonitor, runnerConfig, serviceRun],
  },
];

export const commands: readonly Command[] = commandTable.flatMap((group) => group.commands);
