/**
 * What a hook that runs as a command works with.
 *
 * @module
 */

import type { Acting } from "../agent/acting.ts";
import { readContextCache } from "../home/context_cache.ts";
import { dialectOf, type Harness, harnessOf } from "../hosts/registry.ts";
import { variable } from "../lib/env.ts";
import type { World } from "../lib/world.ts";
import { SessionLeases } from "../sessions/conversation/leases.ts";
import { type SessionDependencies, sessionDependencies } from "../sessions/dependencies.ts";
import type { Mailbox } from "../sessions/mailbox/mailbox.entry.ts";
import { isHubOn, type Session } from "../sessions/registry.ts";
import type { Caller } from "./caller.ts";
import type { HookDependencies } from "./event.ts";

export interface CommandDependencies extends HookDependencies, Acting {
  readonly session: Session | undefined;
  mailbox(): Promise<Mailbox | undefined>;
}

export function dependenciesOf(
  world: World,
  { conversationId, ...caller }: Caller,
  harness: Harness | undefined,
  label: string,
): CommandDependencies {
  const { env } = world;
  const { connection, session } = caller;
  const deps = sessionDependencies(world, connection, label);
  const leases = leasesOf(deps, conversationId);
  const mailbox = async (): Promise<Mailbox | undefined> => {
    if (!isHubOn(env) || !session?.entry.hub) return undefined;
    if (!session.usedAt() && !session.predecessors().length) return undefined;
    const { Mailbox } = await import("../sessions/mailbox/mailbox.entry.ts");
    return new Mailbox({ ...deps, session, leases: () => leases });
  };
  return {
    ...deps,
    ...caller,
    dialect: dialectOf(harness ?? harnessOf(env)),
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
