/**
 * How an exchange with the hosted server can fail, and when it is safe to try again.
 *
 * @module
 */

import { isUserError, messageOf, messageWithHint, UserError } from "../../lib/errors.ts";
import { redact } from "../../lib/redact.ts";
import { isApiError } from "../../papaya/api_error.ts";

/** Not `certain` when a proxy may have said so, after Papaya had carried the request out. */
export function sessionGone(certain: boolean): UserError {
  return new UserError("Papaya does not recognise this MCP session.", {
    hint: "Try again in a moment.",
    code: certain ? "session_gone" : "session_in_doubt",
  });
}

export function isSessionGone(error: unknown): boolean {
  return isUserError(error, "session_gone") || isUserError(error, "session_in_doubt");
}

export function handshakeRefused(words: string, cause?: unknown): UserError {
  return new UserError(`Papaya refused the MCP handshake: ${words}`, {
    hint:
      "Update the host and papaya-agent. If that does not help, tell whoever runs the workspace.",
    code: "handshake_refused",
    cause,
  });
}

export function answerLost(): UserError {
  return new UserError("The connection to Papaya ended before its answer.", {
    hint: "Try again in a moment.",
    code: "answer_lost",
  });
}

/** Whether the server certainly did nothing about the request that failed so. */
export function neverRan(error: unknown): boolean {
  if (!isApiError(error)) return isUserError(error, "session_gone");
  if (error.status !== undefined) return error.status < 500;
  const fetchFailure = error.cause instanceof Error ? error.cause : undefined;
  return /client error \(Connect\)/.test(messageOf(fetchFailure?.cause ?? fetchFailure));
}

/** Whether the same request could fare better in a moment. */
export function isPassing(error: unknown): boolean {
  if (!isApiError(error)) {
    return isUserError(error, "answer_lost") || isUserError(error, "session_in_doubt");
  }
  return error.status === undefined || [429, 502, 503, 504].includes(error.status);
}

/** What happened and what to do, for the model or the person to read. */
export function explained(error: unknown): string {
  return redact(messageWithHint(error));
}
