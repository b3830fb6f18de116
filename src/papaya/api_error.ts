import { retryAfterMs } from "../lib/backoff.ts";
import { isUserError, UserError, type UserErrorOptions } from "../lib/errors.ts";
import { isRecord, isTooDeep, tryParse, valueAt } from "../lib/json.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import { whyUnreachable } from "../lib/unreachable.ts";

interface Answer {
  /**
   * Absent when no answer of Papaya's own arrived, in which case the request may still have been
   * carried out.
   */
  status?: number;
  /** The error body's `detail`. */
  detail?: unknown;
  /** How long the server asked us to stay away. */
  retryAfterMs?: number;
}

/** A request to Papaya that failed. */
export class ApiError extends UserError {
  readonly status: number | undefined;
  readonly detail: unknown;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, answer: Answer, options: UserErrorOptions) {
    super(redact(message), { exitCode: 2, code: "api_error", ...options });
    this.status = answer.status;
    this.detail = answer.detail;
    this.retryAfterMs = answer.retryAfterMs;
  }

  /** The server's machine-readable word, such as `slow_down`. */
  get serverCode(): string | undefined {
    const code = isRecord(this.detail) ? this.detail.code : this.detail;
    return typeof code === "string" ? code : undefined;
  }
}

/** Whether `error` is a failed request, and with one of `statuses` if any are given. */
export function isApiError(error: unknown, ...statuses: number[]): error is ApiError {
  return isUserError(error) && "retryAfterMs" in error &&
    (statuses.length === 0 || statuses.includes((error as ApiError).status ?? 0));
}

/** `undefined` if Papaya does not know what was asked for, or predates the route. */
export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => isApiError(error, 404, 405) ? undefined : Promise.reject(error));
}

/** Whether a request that failed in this way may still have been carried out. */
export function mayHaveBeenDone({ status = 0 }: ApiError): boolean {
  return status < 400 || status >= 500 && status !== 503;
}

/**
 * An answer outside 2xx. Its status is believed only with an error body of Papaya's, unless it
 * says no more than "too large" or "not now", which holds whoever said it.
 */
export function refusal(response: Response, body: string, now: number): ApiError {
  const { status } = response;
  const parsed = tryParse(body);
  const own = isRecord(parsed) && !isTooDeep(parsed) && (parsed.detail ?? parsed.error) ||
    undefined;
  const aboutTheWay = status === 413 || status === 429 || status >= 500;
  if (!aboutTheWay && (own === undefined || status < 400)) return foreignAnswer(response, now);
  const detail = own && valueAt(parsed, "detail");
  const said = own ? wordsOf(own) : /^\s*</.test(body) ? "" : body;
  const words = oneLine(redact(said), 200).replace(/\.$/, "") || response.statusText;
  const answer = { status, detail, retryAfterMs: retryAfterMs(response.headers, now) };
  const message = `Papaya answered ${status}${words ? `: ${words}` : ""}.`;
  if (status === 401 || status === 403) {
    const hint = "Run papaya-agent connect";
    return new ApiError(message, answer, { hint, exitCode: 1, code: "token_rejected" });
  }
  const hint = status >= 500 || status === 429
    ? "Try again in a moment."
    : "Check what you gave, and that the address is Papaya's.";
  return new ApiError(message, answer, { hint, exitCode: status === 400 ? 1 : 2 });
}

/** An answer from something on the way, such as a proxy's page or a redirect to another origin. */
export function foreignAnswer({ status, headers }: Response, now: number): ApiError {
  const what = status >= 300 && status < 400
    ? "a redirect, which is followed only within Papaya's address"
    : "something that is not Papaya's answer";
  const answer = { retryAfterMs: retryAfterMs(headers, now) };
  return new ApiError(`The request got ${what} (status ${status}).`, answer, {
    hint: "Check that the address is Papaya's, and that no proxy or captive portal is in the way.",
  });
}

function wordsOf(detail: unknown): string {
  if (Array.isArray(detail)) return detail.map(wordsOf).join("; ");
  if (isRecord(detail)) {
    return wordsOf(detail.message ?? detail.msg ?? detail.code ?? detail.reason);
  }
  return typeof detail === "string" ? detail : "";
}

/** No answer at all, or none that could be read to its end. */
export function unreachable(apiUrl: string, cause: unknown): ApiError {
  if (isUserError(cause, "too_large")) {
    return new ApiError(cause.message, {}, { hint: cause.hint, code: cause.code });
  }
  const { message, hint } = whyUnreachable(apiUrl, cause);
  return new ApiError(message, {}, { hint, cause });
}

/** A 2xx answer in JSON that is not what the route promises. */
export function malformed(path: string, status: number, problem: string): ApiError {
  return new ApiError(`Papaya's answer to ${path} makes no sense (${problem}).`, { status }, {
    hint: "Check that the address is Papaya's, and that no captive portal is in the way.",
  });
}
