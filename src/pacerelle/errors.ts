import { isUserError, UserError } from "../lib/errors.ts";

/** A frame that would fail the same way however often it were tried. */
export function badFrame(message: string, cause?: unknown): UserError {
  return new UserError(message, { hint: "Ask the sender to try again.", cause });
}

/** A tool call that cannot be carried out as given. */
export function toolError(message: string, hint: string): UserError {
  return new UserError(message, { hint });
}

/** Whether the fault is the store's, such as a full disk, and so would meet any frame. */
export function isStoreFault(error: unknown): boolean {
  return isUserError(error) && error.code?.startsWith("inbox_") === true;
}
