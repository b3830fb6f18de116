import type { Config } from "../home/config_schema.ts";
import { issuerOf } from "../home/token_origins.ts";
import { type ConfiguredAgent, tokenFor } from "./agents.ts";
import { type Harness, HARNESSES } from "../hosts/registry.ts";

export interface StoredConnection {
  readonly id: string;
  readonly name: string | undefined;
  /** Absent for a connection that no harness has to itself. */
  readonly harness: Harness | undefined;
  readonly apiUrl: string | undefined;
}

/** Each connection that this machine has for the agent, once. */
export function connectionsOf(config: Config, { entry }: ConfiguredAgent): StoredConnection[] {
  const found = new Map<string, StoredConnection>();
  for (const harness of [...HARNESSES.filter((h) => entry.harness_connections?.[h]), undefined]) {
    const stored = tokenFor(entry, harness);
    if (!stored) continue;
    const { connectionId: id, displayName: name, token } = stored;
    found.getOrInsert(id, { id, name, harness, apiUrl: issuerOf(config, token) });
  }
  return [...found.values()];
}
