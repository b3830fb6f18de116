/**
 * Which server issued each stored token, so that none is ever sent to another.
 *
 * Records go by the token itself: when the Python client replaces one, ours no longer applies, and
 * the new token belongs to the `server_url` that was saved with it.
 *
 * @module
 */

import type { Config } from "./config_schema.ts";

/** FNV-1a. Only a label: it must not reveal the token, and hooks cannot wait for SHA-256. */
function fingerprint(token: string): string {
  let hash = 0x811c9dc5;
  for (let at = 0; at < token.length; at++) {
    hash = Math.imul(hash ^ token.charCodeAt(at), 0x01000193);
  }
  return (hash >>> 0).toString(16);
}

export function issuerOf(config: Config, token: string): string | undefined {
  return config.token_origins?.[fingerprint(token)] ?? config.server_url ?? undefined;
}

export function recordIssuer(config: Config, token: string, apiUrl: string): void {
  (config.token_origins ??= {})[fingerprint(token)] = apiUrl;
}

/** Gives each stored token a record of its own, and drops the records of tokens that are gone. */
export function settleIssuers(config: Config, connectToken: string | undefined): void {
  const tokens = Object.values(config.agents ?? {})
    .flatMap((agent) => [agent, ...Object.values(agent.harness_connections ?? {})])
    .map((connection) => connection.client_token)
    .concat(config.session?.refresh_token, connectToken);
  config.token_origins = Object.fromEntries(tokens.flatMap((token) => {
    const issuer = token && issuerOf(config, token);
    return issuer ? [[fingerprint(token), issuer]] : [];
  }));
}
