/**
 * Which Papaya we talk to.
 *
 * @module
 */

import { checkedAddress } from "../lib/address.ts";
import { type Env, variable } from "../lib/env.ts";
import { usageError, type UserError } from "../lib/errors.ts";

export const PRODUCTION_URL = "https://api.trypapaya.ai";
const LOCAL_URL = "http://localhost:5173";
const NAMED_URLS = new Map([
  ["production", PRODUCTION_URL],
  ["prod", PRODUCTION_URL],
  ["staging", "https://api-staging.trypapaya.ai"],
  ["local", LOCAL_URL],
]);

/** The API address that the environment asks for, if it asks for one. */
export function requestedApiUrl(env: Env): string | undefined {
  const url = variable(env, "PAPAYA_API_URL");
  if (url) return checked("PAPAYA_API_URL", url, "http");
  const name = variable(env, "PAPAYA_ENV");
  if (name) {
    const named = NAMED_URLS.get(name.toLowerCase());
    if (named) return named;
    throw invalid(`PAPAYA_ENV cannot be "${name}".`, "Use production, staging or local.");
  }
  return variable(env, "LOCAL_PAPAYA")?.toLowerCase() === "true" ? LOCAL_URL : undefined;
}

/** Where a stored token may go: to its issuer, and nowhere else. */
export function apiUrlForToken(env: Env, issuer: string | undefined): string {
  const issuedBy = checked("The address in config.json", issuer ?? PRODUCTION_URL, "http");
  const requested = requestedApiUrl(env) ?? issuedBy;
  if (new URL(requested).origin === new URL(issuedBy).origin) return requested;
  throw invalid(
    `This machine signed in to ${issuedBy}, so its token is not sent to ${requested}.`,
    "Unset PAPAYA_API_URL, PAPAYA_ENV and LOCAL_PAPAYA, or run papaya-agent connect to sign in there.",
  );
}

export function socketBaseUrl(env: Env, apiUrl: string): string {
  const chosen = variable(env, "PAPAYA_WS_URL");
  return chosen ? checked("PAPAYA_WS_URL", chosen, "ws") : apiUrl.replace(/^http/, "ws");
}

export function hostedMcpUrl(apiUrl: string): string {
  return `${apiUrl}/api/v1/mcp/`;
}

function checked(source: string, text: string, scheme: "http" | "ws"): string {
  return checkedAddress(source, text, scheme, new URL(PRODUCTION_URL).host);
}

function invalid(message: string, hint: string): UserError {
  return usageError(message, hint, "invalid_endpoint");
}
