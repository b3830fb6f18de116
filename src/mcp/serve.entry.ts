/**
 * The bundle behind `mcp passthrough`.
 *
 * @module
 */

import { type Acting, actingAs, isInJob, projectPlace } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { isImportedByCursor } from "../hosts/cursor/imported.ts";
import { harnessOf } from "../hosts/registry.ts";
import { isUserError } from "../lib/errors.ts";
import { toggle } from "../lib/env.ts";
import type { World } from "../lib/world.ts";
import { sessionDependencies } from "../sessions/dependencies.ts";
import { agentLog } from "../sessions/log/agent_log.ts";
import { isLogOn, LOG_INSTRUCTIONS } from "../sessions/log/tool.ts";
import { isHubOn } from "../sessions/registry.ts";
import { jobExtension } from "./relay/job_extension.ts";
import { Passthrough } from "./relay/passthrough.ts";
import { SessionExtension } from "./relay/session_extension.ts";

export interface ServeOptions extends ConnectionChoice {
  noHub: boolean;
  plugin: boolean;
  channel: boolean;
}

export async function servePassthrough(world: World, options: ServeOptions): Promise<void> {
  const { env } = world;
  // Cursor starts its servers outside the project.
  const place = projectPlace(world, env.PAPAYA_PROJECT_DIR);
  const session = {
    ...place,
    plugin: options.plugin,
    channel: options.channel || toggle(env, "PAPAYA_CHANNEL") === true,
    hub: !options.noHub && isHubOn(env),
  };
  let first: Acting | undefined;
  try {
    first = actingAs(place, options);
  } catch (error) {
    // The pass-through meets any other failure again, and knows what to do with it.
    if (isUserError(error, "connected_as_person")) {
      const { servePerson } = await import("./subset.entry.ts");
      return await servePerson({ ...world, ...place }, options.harness ?? harnessOf(env)!);
    }
  }
  return await new Passthrough(world, {
    staysUp: options.plugin,
    isUnwanted: (clientInfo) => options.plugin && isImportedByCursor({ ...options, clientInfo }),
    resolve() {
      const { connection, explanation } = first ?? actingAs(place, options);
      first = undefined;
      if (explanation) world.stderr.line(explanation);
      return connection;
    },
    extensionFor(connection, context) {
      const deps = sessionDependencies(world, connection, "passthrough", context);
      if (!isInJob(env)) return new SessionExtension({ ...deps, ...session });
      const job = jobExtension(connection, context, env);
      if (options.noHub || !isLogOn(env)) return job;
      const log = agentLog(deps);
      return {
        ...job,
        tools: [...job.tools, log.tool],
        instructions: () => LOG_INSTRUCTIONS,
        close: () => log.close(),
      };
    },
  }).serve();
}
