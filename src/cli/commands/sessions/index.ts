import type { Command } from "../../command.ts";
import { hostCommands } from "./for_hosts.ts";
import { inbox } from "./inbox.ts";
import { inboxMonitor } from "./inbox_monitor.ts";
import { onCall } from "./on_call.ts";
import { sessions } from "./sessions.ts";

export const sessionCommands: readonly Command[] = [
  sessions,
  inbox,
  onCall,
  ...hostCommands,
  inboxMonitor,
];
