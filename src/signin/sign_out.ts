/**
 * Signing out. Afterwards no file in the home holds a token or the agent's context.
 *
 * @module
 */

import { damagedConfigs, readConfig, setAsideDamagedConfig, updateConfig } from "../home/config.ts";
import { connectTokenPath, readConnectToken } from "../home/connect_token.ts";
import { contextCacheFolder } from "../home/context_cache.ts";
import { homeOf, inHome } from "../home/home.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { counted } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { PRODUCTION_URL } from "../papaya/endpoints.ts";
import { madeConnections } from "./records.ts";
import { clearTrigger, storedTriggers } from "./triggers.ts";
import { userApiAt } from "./user_session.ts";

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
    delete config.displaced_connections;
    delete config.other_sessions;
  });
  const damaged = damagedConfigs(home);
  for (const path of [contextCacheFolder(home), inHome(home, "sessions"), ...damaged]) remove(path);
  return damaged;
}

/** Ends every connection made here, each on its own server, so that copies of the tokens die too. */
export async function revokeConnections(world: World): Promise<number> {
  const home = homeOf(world);
  const made = madeConnections(readConfig(home), readConnectToken(home));
  const triggers = storedTriggers(readConfig(home));
  for (const trigger of triggers) await clearTrigger(trigger, world);
  const servers = Map.groupBy(made, ({ server_url }) => server_url ?? PRODUCTION_URL);
  for (const [apiUrl, connections] of servers) {
    const api = await userApiAt(apiUrl, world).catch((cause) => {
      if (!isUserError(cause, "not_signed_in")) throw cause;
      throw new UserError(
        `${counted(connections.length, "connection")} may still work. ${cause.message}`,
        {
          hint: `Sign in with PAPAYA_API_URL=${apiUrl} papaya-agent connect, and try again.`,
          cause,
        },
      );
    });
    await Promise.all(
      connections.map(({ id, agent_id, workspace_id }) =>
        api.revokeConnection({ id: agent_id, workspaceId: workspace_id }, id)
      ),
    );
  }
  if (made.every(({ id }) => id !== "default")) return made.length + triggers.length;
  throw new UserError("Papaya gave no id for one of the connections, so it may still work.", {
    hint: "End it in the Papaya app, and run papaya-agent logout",
  });
}
