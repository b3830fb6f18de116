import type { Command } from "../../command.ts";
import { inbox } from "./inbox.ts";
import { onCall } from "./on_call.ts";
import { sessions } from "./sessions.ts";

export const sessionCommands: readonly Command[] = [
  sessions,
  inbox,
  onCall,
];
