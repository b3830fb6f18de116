/**
 * The hook that checks a call against the agent's rules. It runs before every Papaya tool, so it
 * loads nothing of conversations or leases.
 *
 * @module
 */

import { ContextSource } from "../agent/context.ts";
import { homeOf } from "../home/home.ts";
import { logHook } from "../home/hook_log.ts";
import type { World } from "../lib/world.ts";
import { asCaller, type HookInput } from "./caller.ts";

const LABEL = "PreToolUse";

/** Why the agent's rules deny a call of `tool`, if they do. */
export function guardDenial(world: World, tool: string, call: HookInput): Promise<string | void> {
  return asCaller(
    world,
    call,
    LABEL,
    ({ connection }) =>
      new ContextSource(connection, world.clock).denial(LABEL, tool, () => call.payload.tool_input),
  );
}

export function logUnreadable(world: World): void {
  logHook(homeOf(world), LABEL, "Allowed a call unchecked: the hook's input is unreadable.");
}
