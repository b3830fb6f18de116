import { retryAfterMs } from "../lib/backoff.ts";
import { isUserError, UserError, type UserErrorOptions } from "../lib/errors.ts";
import { isRecord, tryParse } from "../lib/json.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import { whyUnreachable } from "../lib/unreachable.ts";

interface Answer {
  /** Absent when no answer arrived, in which case the request may still have been carried out. */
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

/** An answer outside 2xx. */
export function refusal(response: Response, body: string, now: number): ApiError {
  const { status } = response;
  const parsed = tryParse(body);
  const detail = isRecord(parsed) ? parsed.detail : undefined;
  const said = isRecord(parsed) ? wordsOf(detail ?? parsed.error) : body;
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

function wordsOf(detail: unknown): string {
  if (Array.isArray(detail)) return detail.map(wordsOf).join("; ");
  if (isRecord(detail)) {
    return wordsOf(detail.message ?? detail.msg ?? detail.code ?? detail.reason);
  }
  return typeof detail === "string" ? detail : "";
}

/** No answer at all. */
export function unreachable(apiUrl: string, cause: unknown): ApiError {
  const { message, hint } = whyUnreachable(apiUrl, cause);
  return new ApiError(message, {}, { hint, cause });
}

/** A 2xx answer that is not what the route promises. */
export function malformed(path: string, status: number, problem: string): ApiError {
  return new ApiError(`Papaya's answer to ${path} makes no sense (${problem}).`, { status }, {
    hint: "Check that the address is Papaya's, and that no captive portal is in the way.",
  });
}
