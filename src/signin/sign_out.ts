/**
 * Signing out. Afterwards no file in the home holds a token or the agent's context.
 *
 * @module
 */

import { inHome } from "../home/home.ts";
import { readAgents } from "../agent/connection.ts";
import { connectionsOf } from "../agent/stored_connections.ts";
import { damagedConfigs, setAsideDamagedConfig, updateConfig } from "../home/config.ts";
import { connectTokenPath } from "../home/connect_token.ts";
import { contextCacheFolder } from "../home/context_cache.ts";
import { remove } from "../lib/files.ts";
import type { UserApi } from "../papaya/user_api.ts";

/** Returns the damaged configs that went too, since they hold tokens like any other. */
export async function signOut(home: string): Promise<string[]> {
  remove(connectTokenPath(home));
  await setAsideDamagedConfig(home);
  await updateConfig(home, (config) => {
    config.session = null;
    config.agents = {};
    delete config.connect;
    delete config.connect_by_harness;
    delete config.connection_created_at;
    delete config.client_token;
  });
  const damaged = damagedConfigs(home);
  for (const path of [contextCacheFolder(home), inHome(home, "sessions"), ...damaged]) remove(path);
  return damaged;
}

/** Ends this machine's connections on the server, so that copies of their tokens die too. */
export async function revokeConnections(home: string, api: UserApi): Promise<number> {
  const { config, agents } = readAgents(home);
  const revocations = agents.flatMap((agent) => {
    const key = { id: agent.id, workspaceId: agent.entry.workspace_id ?? "" };
    return connectionsOf(config, agent).map(({ id }) => api.revokeConnection(key, id));
  });
  return (await Promise.all(revocations)).length;
}
