import { isUserError } from "../lib/errors.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";

export interface Check {
  /** A stable word, such as `token`. */
  readonly check: string;
  /** Only `fail` makes `doctor` exit 1. */
  readonly status: "ok" | "warn" | "fail";
  readonly message: string;
  /** Present unless the status is `ok`. */
  readonly fix?: string;
}

export function ok(check: string, message: string): Check {
  return { check, status: "ok", message: oneLine(redact(message)) };
}

export function warn(check: string, message: string, fix: string): Check {
  return { ...ok(check, message), status: "warn", fix: oneLine(redact(fix)) };
}

export function fail(check: string, message: string, fix: string): Check {
  return { ...warn(check, message, fix), status: "fail" };
}

/** What `look` finds, or why it could not look. One check never ends the others. */
export async function attempt(
  check: string,
  look: () => Check[] | Promise<Check[]>,
): Promise<Check[]> {
  try {
    return await look();
  } catch (error) {
    if (isUserError(error)) return [fail(check, error.message, error.hint)];
    if (!(error instanceof Error) || !/os error \d+/.test(error.message)) throw error;
    return [fail(check, error.message, "Check that path and its permissions.")];
  }
}
