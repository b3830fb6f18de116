import { readAgents } from "../../agent/connection.ts";
import { connectionsOf } from "../../agent/stored_connections.ts";
import { homeOf, inHome } from "../../home/home.ts";
import { worktreeUsage } from "../../jobs/worktrees/usage.ts";
import { exists } from "../../lib/files.ts";
import { fileSafe } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { listenerReport } from "../../listener/overview.ts";

async function repliesWaiting(home: string, agentId: string, { clock }: World): Promise<number> {
  if (!exists(inHome(home, "sessions", "inbox", fileSafe(agentId)))) return 0;
  const { openInbox } = await import("../../sessions/mailbox/mailbox.entry.ts");
  using inbox = openInbox(home, agentId, clock);
  return inbox.count();
}

export async function readStatus(world: World) {
  const home = homeOf(world);
  const { config, agents } = readAgents(home);
  const connections = [];
  for (const agent of agents) {
    const replies = await repliesWaiting(home, agent.id, world);
    connections.push(
      ...connectionsOf(config, agent).map((connection) => (
        { ...connection, agent, replies, report: listenerReport(home, connection.id) }
      )),
    );
  }
  return { config, connections, usage: worktreeUsage(world), now: world.clock.now() };
}

export type Status = Awaited<ReturnType<typeof readStatus>>;
