/** Writes the files that `connect` would, for tests that are about what comes after it. @module */

import { join } from "pathe";
import type { Connection } from "./local-papaya/mod.ts";

export interface ConnectedOptions {
  /** @default "claude" */
  harness?: "claude" | "codex" | "cursor";
  /** Merged into the agent's entry: `command`, `working_directory` and the like. */
  entry?: Record<string, unknown>;
  /** Merged into the top level of `config.json`. */
  config?: Record<string, unknown>;
  /** When the connection was made. @default an hour ago */
  at?: Date;
}

/**
 * Records `connection` in `home`, the `.papaya-agent` directory. Call it again to add another agent
 * or harness, or to store a rotated token; the last call is the latest connect.
 */
export function writeConnectedHome(
  home: string,
  { url }: { url: string },
  { id, token, name, agent }: Connection,
  options: ConnectedOptions = {},
): void {
  const { harness = "claude", at = new Date(Date.now() - 3_600_000) } = options;
  const updated_at = at.toISOString();
  const path = join(home, "config.json");
  Deno.mkdirSync(home, { recursive: true, mode: 0o700 });
  const exists = Deno.readDirSync(home).some((file) => file.name === "config.json");
  const before = exists ? JSON.parse(Deno.readTextFileSync(path)) : { session: null };

  const identity = {
    agent_id: agent.id,
    agent_ref: agent.handle,
    workspace_id: agent.workspace.id,
    connection_id: id,
  };
  const credential = { connection_id: id, client_token: token, display_name: name };
  const earlier = before.agents?.[agent.id];
  const entry = {
    ...earlier,
    ...identity,
    ...credential,
    agent_name: agent.name,
    agent_handle: agent.handle,
    agent_role_label: agent.role,
    client_token_updated_at: updated_at,
    harness_connections: {
      ...earlier?.harness_connections,
      [harness]: { ...credential, updated_at },
    },
    ...options.entry,
  };
  const connect = { ...identity, harness, updated_at };
  const config = {
    ...before,
    server_url: url,
    ws_url: url.replace(/^http/, "ws"),
    cors_origin: url,
    agents: { ...before.agents, [agent.id]: entry },
    connect,
    connect_by_harness: { ...before.connect_by_harness, [harness]: connect },
    ...options.config,
  };
  replacePrivately(path, JSON.stringify(config, null, 2));
  replacePrivately(join(home, "connect-token"), `${token}\n`);
}

/** By rename, because the client under test may be reading the file. */
function replacePrivately(path: string, text: string): void {
  Deno.writeTextFileSync(`${path}.new`, text, { mode: 0o600 });
  Deno.renameSync(`${path}.new`, path);
}
