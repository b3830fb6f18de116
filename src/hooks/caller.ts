/**
 * Finds out, for a hook that runs as a command, which session it belongs to and who that acts as.
 *
 * @module
 */

import { type Acting, actingAs, projectPlace, repositoryOf } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { readContextCache } from "../home/context_cache.ts";
import { homeOf } from "../home/home.ts";
import { DEFAULT_HARNESS, dialectOf, harnessOf, HOSTS } from "../hosts/registry.ts";
import { variable } from "../lib/env.ts";
import { parentProgram } from "../lib/parent.ts";
import type { World } from "../lib/world.ts";
import { textAt } from "../papaya/events.ts";
import { type SessionDependencies, sessionDependencies } from "../sessions/dependencies.ts";
import { SessionLeases } from "../sessions/conversation/leases.ts";
import { hostKey, isHubOn, nameIn, type Session, sessionOf } from "../sessions/registry.ts";
import type { Mailbox } from "../sessions/mailbox/mailbox.entry.ts";
import type { Payload } from "./payload.ts";
import type { HookDependencies } from "./event.ts";

export interface CommandDependencies extends HookDependencies, Acting {
  readonly session: Session | undefined;
  mailbox(): Promise<Mailbox | undefined>;
}

interface Caller extends Acting {
  readonly conversationId: string | undefined;
  readonly host: string;
  readonly session: Session | undefined;
}

function callerOf(world: World, flags: ConnectionChoice, payload: Payload): Caller {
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

export function dependenciesOf(
  world: World,
  { payload, ...flags }: ConnectionChoice & { payload: Payload },
  label: string,
): CommandDependencies {
  const { env } = world;
  const { conversationId, ...caller } = callerOf(world, flags, payload);
  const { connection, session } = caller;
  const deps = sessionDependencies(world, connection, label);
  const leases = leasesOf(deps, conversationId);
  const mailbox = async (): Promise<Mailbox | undefined> => {
    if (!isHubOn(env) || !session?.entry.hub) return undefined;
    if (!session.usedAt() && !session.predecessors(connection.home).length) return undefined;
    const { Mailbox } = await import("../sessions/mailbox/mailbox.entry.ts");
    return new Mailbox({ ...deps, session, leases: () => leases });
  };
  return {
    ...deps,
    ...caller,
    dialect: dialectOf(flags.harness ?? harnessOf(env)),
    leases,
    inPassthrough: false,
    mailbox,
    events: (ms, options) => mailbox().then((box) => box?.takeWithin(ms, options)).catch(deps.log),
  };
}

/** A conversation that another client began, or that was resumed, keeps its reservation id. */
function leasesOf(deps: SessionDependencies, id: string | undefined): SessionLeases {
  const { connection, env } = deps;
  const exported = /^.*-i-[0-9a-f]{8}$/.exec(variable(env, "PAPAYA_SESSION_ID") ?? "")?.[0];
  const name = id ?? exported ?? "unnamed";
  const leases = new SessionLeases(deps, name);
  if (leases.conversation.read()) return leases;
  const recorded = readContextCache(connection.home, connection.id).sessions?.[name]?.session_id;
  return new SessionLeases(deps, name, recorded ?? exported);
}
