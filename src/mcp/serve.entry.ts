/**
 * The bundle behind `mcp passthrough`.
 *
 * @module
 */

import { actingAs, isInJob, projectPlace } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import type { World } from "../lib/world.ts";
import { sessionDependencies } from "../sessions/dependencies.ts";
import { isHubOn } from "../sessions/registry.ts";
import { jobExtension } from "./relay/job_extension.ts";
import { Passthrough } from "./relay/passthrough.ts";
import { SessionExtension } from "./relay/session_extension.ts";

export interface ServeOptions extends ConnectionChoice {
  noHub: boolean;
  plugin: boolean;
}

export function servePassthrough(world: World, options: ServeOptions): Promise<void> {
  const { env } = world;
  // Cursor starts its servers outside the project.
  const place = projectPlace(world, env.PAPAYA_PROJECT_DIR);
  const session = { ...place, plugin: options.plugin, hub: !options.noHub && isHubOn(env) };
  return new Passthrough(world, {
    staysUp: options.plugin,
    resolve() {
      const { connection, remark } = actingAs(place, options);
      if (remark) world.stderr.line(remark);
      return connection;
    },
    extensionFor: (connection, context) =>
      isInJob(env) ? jobExtension(connection, context, env) : new SessionExtension({
        ...sessionDependencies(world, connection, "passthrough", context),
        ...session,
      }),
  }).serve();
}
