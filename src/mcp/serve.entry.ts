/**
 * The bundle behind `mcp passthrough` in an interactive session.
 *
 * @module
 */

import { type Acting, actingAs, projectPlace } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { isImportedByCursor } from "../hosts/cursor/imported.ts";
import { dialectOf, harnessOf, HOSTS } from "../hosts/registry.ts";
import { isUserError } from "../lib/errors.ts";
import { toggle } from "../lib/env.ts";
import type { World } from "../lib/world.ts";
import { sessionDependencies } from "../sessions/dependencies.ts";
import { isHubOn } from "../sessions/registry.ts";
import { Passthrough } from "./relay/passthrough.ts";
import { SessionExtension } from "./relay/session_extension.ts";

export interface ServeOptions extends ConnectionChoice {
  noHub: boolean;
  plugin: boolean;
  channel: boolean;
}

export async function servePassthrough(world: World, options: ServeOptions): Promise<void> {
  const { env } = world;
  const { plugin, harness = harnessOf(env) } = options;
  // Cursor starts its servers outside the project.
  const place = projectPlace(world, env.PAPAYA_PROJECT_DIR);
  const session = {
    ...place,
    plugin,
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
      return await servePerson({ ...world, ...place }, harness!);
    }
  }
  return await new Passthrough(world, {
    staysUp: plugin,
    isUnwanted: (clientInfo) => plugin && isImportedByCursor({ ...options, clientInfo }),
    // Only the plugin has the hooks through which changed instructions reach the model.
    relists: () => plugin && harness !== undefined && "relistingClient" in HOSTS[harness],
    dialect: dialectOf(harness),
    resolve() {
      const { connection, explanation } = first ?? actingAs(place, options);
      first = undefined;
      if (explanation) world.stderr.line(explanation);
      return connection;
    },
    extensionFor: (connection, context) =>
      new SessionExtension({
        ...sessionDependencies(world, connection, "passthrough", context),
        ...session,
      }),
  }).serve();
}
