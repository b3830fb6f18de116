/**
 * Finds out, for a hook that runs as a command, which session it belongs to and who that acts as.
 *
 * @module
 */

import { type Acting, actingAs, projectPlace, repositoryOf } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { homeOf } from "../home/home.ts";
import { logHook } from "../home/hook_log.ts";
import { isImportedByCursor } from "../hosts/cursor/imported.ts";
import { DEFAULT_HARNESS, harnessOf, HOSTS } from "../hosts/registry.ts";
import { variable } from "../lib/env.ts";
import { isUserError, messageWithHint } from "../lib/errors.ts";
import { parentProgram } from "../lib/parent.ts";
import type { World } from "../lib/world.ts";
import { textAt } from "../papaya/events.ts";
import { hostKey, nameIn, type Session, sessionOf } from "../sessions/registry.ts";
import type { Payload } from "./payload.ts";

export interface HookInput extends ConnectionChoice {
  payload: Payload;
}

export interface Caller extends Acting {
  readonly conversationId: string | undefined;
  readonly host: string;
  readonly session: Session | undefined;
}

function callerOf(world: World, { payload, ...flags }: HookInput): Caller {
  const { env } = world;
  const harness = flags.harness ?? harnessOf(env);
  const root = textAt(payload, "workspace_roots", "0") ?? variable(env, "CLAUDE_PROJECT_DIR");
  const place = projectPlace(world, root ?? payload.cwd);
  const { pidVariable } = HOSTS[harness ?? DEFAULT_HARNESS];
  const pid = (pidVariable && variable(env, pidVariable)) ?? parentProgram();
  const host = hostKey(harness, repositoryOf(place), pid);
  const conversationId = textAt(payload, "conversation_id") ?? textAt(payload, "session_id");
  const session = sessionOf(homeOf(world), {
    conversation: conversationId,
    host,
    name: nameIn(env),
  });

  const acting = actingAs(place, { agent: flags.agent, harness });
  const caller = { conversationId, host, session };
  if (!session || session.entry.connectionId === acting.connection.id) {
    return { ...caller, ...acting };
  }
  if (flags.agent !== undefined) return { ...caller, ...acting, session: undefined };
  // The pass-through was told who to be, and the hooks follow it.
  const { agentId: agent, harness: its } = session.entry;
  return { ...caller, ...actingAs(place, { agent, harness: its }) };
}

/** Does a hook's `work`. A failure goes to the hook log under `label`, and changes nothing. */
export async function asCaller<T>(
  world: World,
  input: HookInput,
  label: string,
  work: (caller: Caller) => Promise<T>,
): Promise<T | void> {
  if (isImportedByCursor(input)) return;
  try {
    return await work(callerOf(world, input));
  } catch (error) {
    if (isUserError(error, "connected_as_person")) return;
    logHook(homeOf(world), label, messageWithHint(error));
  }
}
