/**
 * Failures that a person can act on.
 *
 * Each bundle has its own copy of these classes, so they are told apart by name, not `instanceof`.
 *
 * @module
 */

export interface UserErrorOptions {
  /** The next step, as one sentence. */
  hint: string;
  /** @default 1 */
  exitCode?: number;
  /** A stable word for `--json` output and for callers that handle this case. */
  code?: string;
  cause?: unknown;
}

/** A failure the person can act on. Anything else thrown is our bug. */
export class UserError extends Error {
  override readonly name = "UserError";
  readonly hint: string;
  readonly exitCode: number;
  readonly code: string | undefined;

  constructor(message: string, options: UserErrorOptions) {
    super(message, { cause: options.cause });
    this.hint = options.hint;
    this.exitCode = options.exitCode ?? 1;
    this.code = options.code;
  }
}

export function isUserError(error: unknown, code?: string): error is UserError {
  return error instanceof Error && error.name === "UserError" &&
    (code === undefined || (error as UserError).code === code);
}

/** A mistake on the command line or in a variable. */
export function usageError(message: string, hint: string, code = "invalid_arguments"): UserError {
  return new UserError(message, { hint, exitCode: 2, code });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What happened and, if the person can act on it, what to do next. */
export function messageWithHint(error: unknown): string {
  return isUserError(error) ? `${error.message} ${error.hint}` : messageOf(error);
}
