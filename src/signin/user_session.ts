/**
 * The person's saved session.
 *
 * A refresh token works once, so only one process at a time may spend it. The access token is saved
 * beside it: whoever waited for the lock finds the new one and has nothing left to do.
 *
 * @module
 */

import { readConfig, updateConfig } from "../home/config.ts";
import type { Config } from "../home/config_schema.ts";
import { homeOf, inHome } from "../home/home.ts";
import { issuerOf, recordIssuer } from "../home/token_origins.ts";
import { UserError } from "../lib/errors.ts";
import { lock } from "../lib/lock.ts";
import type { World } from "../lib/world.ts";
import { isApiError } from "../papaya/api_error.ts";
import { AuthApi, type SessionGrant } from "../papaya/auth_api.ts";
import { apiUrlForToken } from "../papaya/endpoints.ts";
import { type Credentials, Http } from "../papaya/http.ts";
import { UserApi } from "../papaya/user_api.ts";
import { madeConnections } from "./records.ts";

/**
 * Calls Papaya as the person, at `apiUrl` or else where the environment says. Throws
 * `not_signed_in`, now or once the session proves dead.
 */
export function userApi(world: World, apiUrl = world.env.PAPAYA_API_URL): UserApi {
  const { env, logRequest, signal } = world;
  const access = sessionAccess({ ...world, env: { ...env, PAPAYA_API_URL: apiUrl } });
  return new UserApi(new Http({ ...access, logRequest }), { signal });
}

/** The server of the saved session, and its tokens, which are refreshed when they have expired. */
export function sessionAccess(world: World): { apiUrl: string; credentials: Credentials } {
  const home = homeOf(world);
  const apiUrl = savedSession(home, world).apiUrl;
  // Read for each call, so that a long-running server follows a logout or another's refresh.
  const current = (): Saved => savedSession(home, { env: { PAPAYA_API_URL: apiUrl } });
  const replace = (rejected?: string): Promise<string> => refreshed(home, current, rejected);
  const credentials = { token: () => current().accessToken ?? replace(), replace };
  return { apiUrl, credentials };
}

export async function saveSession(
  home: string,
  apiUrl: string,
  grant: SessionGrant,
  typedEmail?: string,
): Promise<void> {
  await updateConfig(home, (config) => {
    const earlier = config.session?.refresh_token;
    const issuer = earlier && issuerOf(config, earlier);
    if (issuer && madeConnections(config).some(({ server_url }) => server_url === issuer)) {
      (config.other_sessions ??= {})[issuer] = earlier;
    }
    delete config.other_sessions?.[apiUrl];
    if (!Object.keys(config.other_sessions ?? {}).length) delete config.other_sessions;
    config.server_url = apiUrl;
    store(config, apiUrl, grant, typedEmail);
  });
}

/** Calls one server as the person, also when a sign-in elsewhere has since replaced the session. */
export async function userApiAt(apiUrl: string, world: World): Promise<UserApi> {
  const home = homeOf(world);
  const config = readConfig(home);
  const { session, other_sessions } = config;
  if (session?.refresh_token && (issuerOf(config, session.refresh_token) ?? apiUrl) === apiUrl) {
    return userApi(world, apiUrl);
  }
  const refreshToken = other_sessions?.[apiUrl];
  const message = `You are not signed in to ${apiUrl}.`;
  if (!refreshToken) throw notSignedIn(message);
  const grant = await new AuthApi(new Http({ apiUrl })).refresh(refreshToken).catch((error) => {
    throw isApiError(error, 400, 401, 403) ? notSignedIn(message, error) : error;
  });
  await updateConfig(home, ({ other_sessions }) => {
    if (other_sessions) other_sessions[apiUrl] = grant.refresh_token;
  });
  const credentials = { token: () => grant.access_token };
  return new UserApi(new Http({ apiUrl, credentials }), { signal: world.signal });
}

interface Saved {
  apiUrl: string;
  refreshToken: string;
  accessToken: string | undefined;
}

function savedSession(home: string, { env }: Pick<World, "env">): Saved {
  const config = readConfig(home);
  const refreshToken = config.session?.refresh_token;
  if (!refreshToken) throw notSignedIn("You are not signed in to Papaya.");
  return {
    apiUrl: apiUrlForToken(env, issuerOf(config, refreshToken)),
    refreshToken,
    accessToken: config.session?.access_token || undefined,
  };
}

async function refreshed(home: string, current: () => Saved, rejected?: string): Promise<string> {
  using _lock = await lock(inHome(home, ".session.lock"));
  while (true) {
    const { apiUrl, refreshToken, accessToken } = current();
    if (accessToken && accessToken !== rejected) return accessToken;
    try {
      // Not abortable: an answer that we stopped waiting for would take the session with it.
      const grant = await new AuthApi(new Http({ apiUrl })).refresh(refreshToken);
      await updateConfig(home, (config) => {
        // A logout or a new sign-in may have come first, and must stand.
        if (config.session?.refresh_token !== refreshToken) return;
        store(config, apiUrl, grant, config.session.email);
      });
      return grant.access_token;
    } catch (error) {
      if (!isApiError(error, 400, 401, 403)) throw error;
      // The Python client refreshes without our lock, and may just have saved a newer token.
      if (current().refreshToken !== refreshToken) continue;
      throw notSignedIn("Your Papaya session has expired.", error);
    }
  }
}

function store(config: Config, apiUrl: string, grant: SessionGrant, email?: string | null): void {
  const { access_token, refresh_token, user } = grant;
  config.session = { email: user?.email || email || "", refresh_token, access_token };
  recordIssuer(config, refresh_token, apiUrl);
}

function notSignedIn(message: string, cause?: unknown): UserError {
  const hint = "Run papaya-agent connect, or papaya-agent login";
  return new UserError(message, { hint, code: "not_signed_in", cause });
}
