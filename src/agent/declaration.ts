import type { Declaration } from "../papaya/agent_api.ts";
import { DEFAULT_HARNESS, type Harness, HOSTS } from "../hosts/registry.ts";

/**
 * What an interactive connection tells Papaya about itself. With `enforcing` the server checks the
 * agent's rules too, and without `heartbeat` it grants longer leases: only the default host is
 * sure to have our hooks.
 */
export function declarationFor(harness: Harness): Declaration {
  const heartbeat = harness === DEFAULT_HARNESS;
  const interception = heartbeat ? "advisory" : "enforcing";
  return { runtime_kind: HOSTS[harness].runtimeKind, capabilities: { heartbeat, interception } };
}
