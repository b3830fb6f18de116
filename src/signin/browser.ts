/**
 * Signing in through the browser: a loopback redirect with PKCE (RFC 8252, RFC 7636).
 *
 * @module
 */

import { within } from "../lib/clock.ts";
import { UserError } from "../lib/errors.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { SessionGrant } from "../papaya/auth_api.ts";
import { listenForCallback } from "./callback.ts";
import { openLink } from "./open_link.ts";
import type { SignInContext } from "./sign_in_context.ts";

export interface ApprovalOptions {
  /** What the approval page calls this machine. */
  clientName: string;
  openBrowser: boolean;
}

const WAIT_MS = 5 * 60_000;

/** Throws `unsupported` where the server or this machine cannot do it. */
export async function signInWithBrowser(
  { auth, world, show }: SignInContext,
  { clientName, openBrowser }: ApprovalOptions,
): Promise<SessionGrant> {
  const [state, verifier] = [randomText(32), randomText(64)];
  await using callback = listenForCallback(state);
  if (!callback) throw unsupported("This machine has no loopback port for browser sign-in.");

  const link = new URL(await ifOffered(auth.authorizeUrl(), "browser"));
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const query = {
    state,
    code_challenge: base64Url(new Uint8Array(challenge)),
    code_challenge_method: "S256",
    redirect_uri: callback.redirectUri,
    client_name: clientName,
  };
  for (const [name, value] of Object.entries(query)) link.searchParams.set(name, value);
  show("Waiting for you to approve in the browser...");
  show(link.href);
  if (openBrowser) openLink(link.href, world.env);

  const consent = await within(world.clock, WAIT_MS, callback.consent);
  if (!consent) throw notApproved("The browser did not answer within five minutes.");
  if (!consent.approved) throw notApproved("Sign-in was denied in the browser.");
  try {
    return await auth.redeemCode(consent.code, verifier, callback.redirectUri);
  } catch (error) {
    if (!isApiError(error, 400)) throw error;
    throw notApproved("The browser's approval has expired or was already used.");
  }
}

/** A server that predates a way of signing in has no route for it. */
export async function ifOffered<T>(firstRequest: Promise<T>, way: string): Promise<T> {
  try {
    return await firstRequest;
  } catch (error) {
    throw isApiError(error, 404) ? unsupported(`This Papaya server has no ${way} sign-in.`) : error;
  }
}

function unsupported(message: string): UserError {
  return new UserError(message, {
    hint: "Run papaya-agent connect --password",
    code: "unsupported",
  });
}

function notApproved(message: string): UserError {
  const hint = "Run papaya-agent connect again; add --device if the browser is on another machine.";
  return new UserError(message, { hint });
}

function randomText(bytes: number): string {
  return base64Url(crypto.getRandomValues(new Uint8Array(bytes)));
}

function base64Url(bytes: Uint8Array): string {
  return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
}
