import { isUserError, UserError } from "../lib/errors.ts";

/** A frame that would fail the same way however often it were tried. */
export function refusal(message: string, cause?: unknown): UserError {
  return new UserError(message, { hint: "Ask the sender to try again.", code: "refused", cause });
}

export function isRefusal(error: unknown): boolean {
  return isUserError(error, "refused");
}

/** A tool call that cannot be carried out as given. */
export function rejected(message: string, hint: string): UserError {
  return new UserError(message, { hint });
}
