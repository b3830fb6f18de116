import type { Command } from "../../command.ts";
import { context } from "./context.ts";
import { guard } from "./guard.ts";
import { hooksRun } from "./hooks_run.ts";
import { hooksStop } from "./hooks_stop.ts";
import { inboxHook } from "./inbox_hook.ts";
import { passthrough } from "./passthrough.ts";

/** `main.ts` sends these to a small bundle of their own. */
export const hostCommands: readonly Command[] = [
  context,
  passthrough,
  hooksRun,
  hooksStop,
  guard,
  inboxHook,
];
