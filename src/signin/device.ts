/**
 * Signing in with a short code that the person approves in the app (RFC 8628).
 *
 * The workspace and the agent are chosen there, so the result is a connection and no session.
 *
 * @module
 */

import { askedWaitMs } from "../lib/backoff.ts";
import { sleep } from "../lib/clock.ts";
import { UserError } from "../lib/errors.ts";
import { type ApiError, isApiError } from "../papaya/api_error.ts";
import type { DeviceCode, DeviceGrant } from "../papaya/auth_api.ts";
import { type ApprovalOptions, ifOffered } from "./browser.ts";
import { openLink } from "./open_link.ts";
import type { SignInContext } from "./sign_in_context.ts";

const LONGEST_INTERVAL_MS = 60_000;
const FAILURES_IN_A_ROW = 3;
const EXPIRED = "The code expired before it was approved.";

/** Throws `unsupported` on a server that cannot do it. */
export async function signInWithDevice(
  context: SignInContext,
  { clientName, openBrowser }: ApprovalOptions,
): Promise<DeviceGrant> {
  const code = await ifOffered(context.auth.deviceCode(clientName), "device-code");
  const link = code.verification_uri_complete ?? code.verification_uri;
  context.show(`Open ${link} and approve code ${code.user_code}`);
  context.show(code.verification_uri);
  context.show(code.user_code);
  context.say("Waiting for approval in Papaya...");
  if (openBrowser) openLink(link, context.world.env);
  return await awaitApproval(context, code);
}

async function awaitApproval(
  { auth, world: { clock, signal } }: SignInContext,
  code: DeviceCode,
): Promise<DeviceGrant> {
  let intervalMs = Math.max(1, code.interval || 5) * 1000;
  const deadline = clock.now() + (code.expires_in || 600) * 1000 + intervalMs;
  for (let failures = 0; clock.now() <= deadline;) {
    try {
      return await auth.deviceToken(code.device_code);
    } catch (error) {
      // A garbled grant is final too: the token is handed out only once.
      if (!isApiError(error) || error.status === 200) throw error;
      const ending = endingOf(error);
      if (ending) throw notApproved(ending);
      const slowDown = error.serverCode === "slow_down";
      if (slowDown) intervalMs = Math.min(intervalMs * 2, LONGEST_INTERVAL_MS);
      failures = slowDown || error.serverCode === "authorization_pending" ? 0 : failures + 1;
      if (failures === FAILURES_IN_A_ROW) {
        throw new UserError(error.message, { hint: error.hint, exitCode: 2, cause: error });
      }
      await sleep(clock, Math.max(intervalMs, askedWaitMs(error)), signal);
    }
  }
  throw notApproved(EXPIRED);
}

function endingOf({ status, serverCode }: ApiError): string | undefined {
  if (status === 410) return "That code was already used.";
  if (serverCode === "expired_token") return EXPIRED;
  if (serverCode === "access_denied") return "The request was denied in Papaya.";
  return undefined;
}

function notApproved(message: string): UserError {
  return new UserError(message, { hint: "Run papaya-agent connect --device for a new code." });
}
