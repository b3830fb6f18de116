/**
 * The bundle behind `mcp passthrough`.
 *
 * @module
 */

import { actingAs, isInJob } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import type { World } from "../lib/world.ts";
import { jobSidecar } from "./job_sidecar.ts";
import { Passthrough } from "./passthrough.ts";

export interface ServeOptions extends ConnectionChoice {
  noHub: boolean;
  plugin: boolean;
}

export function servePassthrough(world: World, options: ServeOptions): Promise<void> {
  return new Passthrough(world, {
    staysUp: options.plugin,
    resolve() {
      const { connection, remark } = actingAs(world, options);
      if (remark) world.stderr.line(remark);
      return connection;
    },
    sidecarFor: (connection) =>
      isInJob(world.env)
        ? jobSidecar(connection, world.env)
        : { tools: [], leaseId: () => undefined },
  }).serve();
}
