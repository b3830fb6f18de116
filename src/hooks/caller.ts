/**
 * Finds out, for a hook that runs as a command, which session it belongs to and who that acts as.
 *
 * @module
 */

import { actingAs, projectPlace, repositoryOf } from "../agent/acting.ts";
import { apiOf, type Connection, type ConnectionChoice } from "../agent/connection.ts";
import { ContextSource } from "../agent/context_source.ts";
import { harnessOf } from "../agent/harness.ts";
import { readContextCache } from "../home/context_cache.ts";
import { homeOf } from "../home/home.ts";
import { logHook } from "../home/hook_log.ts";
import { dialectOf } from "../hosts/dialects.ts";
import { variable } from "../lib/env.ts";
import { messageOf } from "../lib/errors.ts";
import type { World } from "../lib/world.ts";
import { textAt } from "../papaya/events.ts";
import { Conversation } from "../sessions/conversation.ts";
import { SessionLeases } from "../sessions/leases.ts";
import { hostKey, isHubOn, type Session, sessionOf } from "../sessions/live.ts";
import type { Mailbox } from "../sessions/mailbox.entry.ts";
import type { Payload } from "./payload.ts";
import type { Scene } from "./scene.ts";

export interface CommandScene extends Scene {
  /** For the person, about who we act as. */
  readonly remark: string | undefined;
  readonly session: Session | undefined;
  mailbox(): Promise<Mailbox | undefined>;
}

export function sceneOf(world: World, flags: ConnectionChoice, payload: Payload): CommandScene {
  const { env, clock } = world;
  const harness = flags.harness ?? harnessOf(env);
  const root = Array.isArray(payload.workspace_roots) ? payload.workspace_roots[0] : undefined;
  const place = projectPlace(world, root ?? variable(env, "CLAUDE_PROJECT_DIR") ?? payload.cwd);
  const pid = harness === "codex" ? Deno.ppid : variable(env, "CLAUDE_PID") ?? Deno.ppid;
  const host = hostKey(harness, repositoryOf(place), pid);
  const id = textAt(payload, "conversation_id") ?? textAt(payload, "session_id");

  // The pass-through may have been told who to be, and then the hooks follow it.
  const session = sessionOf(homeOf(world), { conversation: id, host });
  const { connection, remark } = actingAs(place, { agent: flags.agent, harness });
  const other = session && flags.agent === undefined &&
    session.entry.connectionId !== connection.id;
  const acting = other
    ? actingAs(place, { agent: session.entry.agentId, harness: session.entry.harness })
    : { connection, remark };

  const context = new ContextSource(acting.connection, clock);
  const conversation = conversationOf(acting.connection, id, world);
  const mailbox = async (): Promise<Mailbox | undefined> => {
    const ours = isHubOn(env) && session?.entry.hub &&
      session.entry.connectionId === acting.connection.id;
    if (!ours || !(session.usedAt() || session.predecessors(connection.home).length)) return;
    const { Mailbox } = await import("../sessions/mailbox.entry.ts");
    const options = { connection: acting.connection, context, clock, env, session };
    return new Mailbox({ ...options, conversation: () => conversation });
  };
  return {
    connection: acting.connection,
    remark: acting.remark,
    context,
    dialect: dialectOf(harness),
    leases: new SessionLeases(conversation, apiOf(acting.connection), clock),
    clock,
    env,
    host,
    lingers: false,
    session,
    mailbox,
    mail: (ms, options) =>
      mailbox().then((box) => box?.takeWithin(ms, options))
        .catch((error) => void logHook(connection.home, "inbox", messageOf(error))),
  };
}

/** A conversation that another client began, or that was resumed, keeps its reservation id. */
function conversationOf(
  connection: Connection,
  id: string | undefined,
  { env }: World,
): Conversation {
  const exported = /^.*-i-[0-9a-f]{8}$/.exec(variable(env, "PAPAYA_SESSION_ID") ?? "")?.[0];
  const name = id ?? exported ?? "unnamed";
  const conversation = new Conversation(connection, name);
  if (conversation.read()) return conversation;
  const recorded = readContextCache(connection.home, connection.id).sessions?.[name]?.session_id;
  return new Conversation(connection, name, recorded ?? exported);
}
