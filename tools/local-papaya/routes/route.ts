/** What a route is, and who may call it. @module */

import { type Json, Refusal } from "../http.ts";
import type { Connection } from "../state/directory.ts";
import type { World } from "../state/world.ts";

export const ME = "/workspaces/:workspace/polyweave-agents/me";

export interface Call {
  world: World;
  url: URL;
  params: Record<string, string>;
  body: Json;
  token: string;
  processId?: string;
}

/** Returns a `Response`, or a value to send as JSON. */
export type Handler = (call: Call) => unknown;

/** Keyed by `METHOD /path`, where a `:name` segment becomes a parameter. */
export type Routes = Record<string, Handler>;

/** The connection behind a token, or `undefined` for the person's own. Refuses any other token. */
export function authenticate(world: World, token: string): Connection | undefined {
  const connection = world.directory.connectionFor(token);
  if (connection || world.signIns.accessTokens.has(token)) return connection;
  throw new Refusal(401, "Not authenticated");
}

export function asAnyone(handle: (call: Call, connection?: Connection) => unknown): Handler {
  return (call) => {
    const connection = authenticate(call.world, call.token);
    const { workspace } = call.params;
    const reachable = connection ? [connection.agent.workspace] : call.world.directory.workspaces;
    if (workspace && !reachable.some(({ id }) => id === workspace)) {
      throw new Refusal(403, "Not a member of this workspace");
    }
    return handle(call, connection);
  };
}

export function asAgent(handle: (call: Call, connection: Connection) => unknown): Handler {
  return asAnyone((call, connection) => {
    if (!connection) throw new Refusal(403, "This route needs an agent token");
    return handle(call, connection);
  });
}

export function asUser(handle: Handler): Handler {
  return asAnyone((call, connection) => {
    if (connection) throw new Refusal(403, "This route needs a user session");
    return handle(call);
  });
}

/** A route that old servers lack. */
export function recent(handle: Handler): Handler {
  return (call) => {
    if (call.world.settings.oldServer) throw new Refusal(404, "Not Found");
    return handle(call);
  };
}

/** Compiles routes into a function that runs the one matching `METHOD /path`. */
export function router(routes: Routes): (route: string, call: Omit<Call, "params">) => unknown {
  const compiled = Object.entries(routes).map(([key, handle]) => ({
    pattern: new RegExp(`^${key.replaceAll(/:(\w+)/g, "(?<$1>[^/]+)")}$`),
    handle,
  }));
  return (route, call) => {
    for (const { pattern, handle } of compiled) {
      const match = pattern.exec(route);
      if (!match) continue;
      const params = Object.entries(match.groups ?? {})
        .map(([name, value]) => [name, decodeURIComponent(value)]);
      return handle({ ...call, params: Object.fromEntries(params) });
    }
    throw new Refusal(404, "Not Found");
  };
}
