/**
 * Signing out. Afterwards no file in the home holds a token or the agent's context.
 *
 * @module
 */

import { readAgents } from "../agent/connection.ts";
import { damagedConfigs, setAsideDamagedConfig, updateConfig } from "../home/config.ts";
import { connectTokenPath } from "../home/connect_token.ts";
import { contextCacheFolder } from "../home/context_cache.ts";
import { remove } from "../lib/files.ts";
import type { UserApi } from "../papaya/user_api.ts";
import { connectionIdsOf } from "./records.ts";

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
  for (const path of [contextCacheFolder(home), ...damaged]) remove(path);
  return damaged;
}

/** Ends this machine's connections on the server, so that copies of their tokens die too. */
export async function revokeConnections(home: string, api: UserApi): Promise<number> {
  const revocations = readAgents(home).agents.flatMap(({ id, entry }) =>
    connectionIdsOf(entry).map((connectionId) =>
      api.revokeConnection({ id, workspaceId: entry.workspace_id ?? "" }, connectionId)
    )
  );
  return (await Promise.all(revocations)).length;
}
