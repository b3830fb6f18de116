/**
 * Whether `listen --deliver` can push and use `gh`, by `listen`'s own check.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import { isUserError } from "../lib/errors.ts";
import { parseFlags } from "../lib/flags.ts";
import type { World } from "../lib/world.ts";
import { type ListenFlags, listenFlags } from "../listener/flags.ts";
import { type Check, ok } from "./check.ts";

/** With `deliver`, for this folder. Without it, for the connection's last listener if that pushed. */
export async function deliveryChecks(
  connection: Connection,
  world: World,
  deliver: "push" | "pr" | undefined,
): Promise<Check[]> {
  const { lastStart } = await import("../listener/ledgers.entry.ts");
  const started = deliver
    ? { flags: { deliver }, cwd: world.cwd }
    // The ledger's own check reports one that cannot be read.
    : await Promise.try(lastStart, connection.home, connection.id)
      .catch((error) => isUserError(error) ? undefined : Promise.reject(error));
  const flags = { ...parseFlags(listenFlags, [], "").values, ...started?.flags } as ListenFlags;
  if (!started || (flags.deliver ?? "branch") === "branch") return [];
  const { provenTargets } = await import("../listener/listen.entry.ts");
  const targets = await provenTargets(flags, { ...world, cwd: started.cwd }, connection);
  return targets.map(({ remote, github }) =>
    ok(
      "delivery",
      `git can push from ${remote.checkout.root} to ${remote.name}` +
        (github ? ", and gh is signed in to it." : "."),
    )
  );
}
