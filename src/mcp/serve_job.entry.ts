/**
 * The bundle behind `mcp passthrough` in a listener's job, which needs nothing of sessions.
 *
 * @module
 */

import { actingAs } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { HOSTS } from "../hosts/registry.ts";
import type { World } from "../lib/world.ts";
import { textAt } from "../papaya/events.ts";
import { sessionDependencies } from "../sessions/dependencies.ts";
import { agentLog } from "../sessions/log/agent_log.ts";
import { isLogOn, LOG_INSTRUCTIONS } from "../sessions/log/tool.ts";
import { jobExtension } from "./relay/job_extension.ts";
import { Passthrough } from "./relay/passthrough.ts";

export function servePassthrough(
  world: World,
  options: ConnectionChoice & { noHub: boolean; plugin: boolean },
): Promise<void> {
  const { env } = world;
  return new Passthrough(world, {
    staysUp: options.plugin,
    relists(clientInfo) {
      // A job's connection need not be that of the host that runs it.
      const client = textAt(clientInfo, "name");
      return !!client && Object.values(HOSTS).some((host) => host.relistingClient === client);
    },
    resolve: () => actingAs(world, options).connection,
    extensionFor(connection, context) {
      const job = jobExtension(connection, context, env);
      if (options.noHub || !isLogOn(env)) return job;
      const log = agentLog(sessionDependencies(world, connection, "passthrough", context));
      return {
        ...job,
        tools: [...job.tools, log.tool],
        instructions: () => LOG_INSTRUCTIONS,
        close: () => log.close(),
      };
    },
  }).serve();
}
