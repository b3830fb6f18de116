import type { Declaration } from "../papaya/agent_api.ts";
import type { Harness } from "./harness.ts";

/**
 * What an interactive connection tells Papaya about itself. With `enforcing` the server checks the
 * agent's rules too, and without `heartbeat` it grants longer leases: Codex and Cursor may be
 * connected without our hooks.
 */
export function declarationFor(harness: Harness): Declaration {
  return harness === "claude"
    ? { runtime_kind: "claude-code", capabilities: { heartbeat: true, interception: "advisory" } }
    : { runtime_kind: harness, capabilities: { heartbeat: false, interception: "enforcing" } };
}
