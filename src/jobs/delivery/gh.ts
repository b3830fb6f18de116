/**
 * GitHub's REST API through the person's `gh`, which keeps the token.
 *
 * It keeps to what GitHub asks of a program that polls: one request at a time, each conditional,
 * a second between writes, and none at all until a rate limit has passed.
 *
 * @module
 */

import * as z from "zod/mini";
import { type Clock, sleep } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { capture } from "../../lib/process.ts";
import { redact } from "../../lib/redact.ts";
import { firstProblem, lenient, maybeText } from "../../lib/schema.ts";
import { duration, oneLine } from "../../lib/text.ts";

const PAGE_SIZE = 100;
const MOST_PAGES = 30;
const ANSWERS_KEPT = 1000;
const WRITE_SPACING_MS = 1000;
const MINUTE_MS = 60_000;
const DOWNLOAD_MS = 5 * MINUTE_MS;
const LONGEST_WAIT_MS = 60 * MINUTE_MS;
/** A newer `gh` prints a coloured log only with this, and an older one does not know it. */
const ESCAPES_FLAG = "--allow-escape-sequences";
const PLAIN_OUTPUT = {
  GH_PROMPT_DISABLED: "1",
  GH_NO_UPDATE_NOTIFIER: "1",
  NO_COLOR: "1",
  CLICOLOR_FORCE: undefined,
  GH_FORCE_TTY: undefined,
  GH_DEBUG: undefined,
  DEBUG: undefined,
};

const problemSchema = z.object({
  message: z.string(),
  errors: lenient(z.array(z.union([
    z.string(),
    z.pipe(
      z.object({ message: maybeText, field: maybeText, code: maybeText }),
      z.transform(({ message, field, code }) => message ?? `${field} is ${code}`),
    ),
  ]))),
});

interface RequestOptions {
  readonly signal?: AbortSignal;
  /** The body of a write. */
  readonly stdin?: string;
  readonly timeoutMs?: number;
}

export interface Answer {
  readonly status: number;
  readonly headers: ReadonlyMap<string, string>;
  readonly body: string;
}

/** Reads what `gh api --include` prints. */
export function answerOf(printed: string): Answer | undefined {
  const found = /^HTTP\/\S+ (\d{3}).*\r?\n((?:.+\r?\n)*)\r?\n/.exec(printed);
  if (!found) return undefined;
  const fields = found[2]!.matchAll(/^([\w-]+): *(.*)/gm);
  const headers = new Map(fields.map(([, name, value]) => [name!.toLowerCase(), value!]));
  return { status: Number(found[1]), headers, body: printed.slice(found[0].length) };
}

/** How long GitHub wants no more requests. `limits` counts the limits that were met in a row. */
export function limitWaitMs(
  { status, headers, body }: Answer,
  now: number,
  limits: number,
): number {
  const isLimited = status === 429 || (status === 403 && /rate limit/i.test(body));
  const serverNow = Date.parse(headers.get("date") ?? "") || now;
  const askedMs = Number(headers.get("retry-after")) * 1000 ||
    (headers.get("x-ratelimit-remaining") === "0" &&
      Number(headers.get("x-ratelimit-reset")) * 1000 - serverNow);
  return Math.min(LONGEST_WAIT_MS, askedMs || (isLimited ? MINUTE_MS * 2 ** limits : 0));
}

export class Gh {
  readonly #host: string;
  readonly #place: { env: Env; cwd: string };
  readonly #clock: Clock;
  /** By path, the least recently used first. */
  readonly #answers = new Map<string, { etag: string; value: unknown }>();
  #turn: Promise<unknown> = Promise.resolve();
  #limits = 0;
  /** On the clock's uptime. */
  #limitedUntil = 0;
  #nextWriteAt = 0;

  constructor(host: string, env: Env, cwd: string, clock: Clock) {
    // `gh` would send these to any host, and the remote may not be on GitHub at all.
    const unmeant = env.GH_HOST === host
      ? {}
      : { GH_ENTERPRISE_TOKEN: undefined, GITHUB_ENTERPRISE_TOKEN: undefined };
    this.#host = host;
    this.#place = { env: { ...env, ...PLAIN_OUTPUT, ...unmeant }, cwd };
    this.#clock = clock;
  }

  async get<T>(path: string, schema: z.ZodMiniType<T>, signal?: AbortSignal): Promise<T> {
    const known = this.#answers.get(path);
    const condition = known ? ["--header", `If-None-Match: ${known.etag}`] : [];
    const answer = await this.#request([path, ...condition], { signal });
    const isSame = known && answer.status === 304;
    const value = isSame ? known.value as T : this.#parsed(answer, schema);
    const etag = isSame ? known.etag : answer.headers.get("etag");
    this.#answers.delete(path);
    if (etag) this.#answers.set(path, { etag, value });
    if (this.#answers.size > ANSWERS_KEPT) this.#answers.delete(this.#answers.keys().next().value!);
    return value;
  }

  /** Reads on while pages are full: a page that has not changed may still have gained a next one. */
  async list<T>(path: string, schema: z.ZodMiniType<T[]>, signal?: AbortSignal): Promise<T[]> {
    const all: T[] = [];
    for (let page = 1; page <= MOST_PAGES && all.length === PAGE_SIZE * (page - 1); page++) {
      const query = `${path.includes("?") ? "&" : "?"}per_page=${PAGE_SIZE}&page=${page}`;
      all.push(...await this.get(path + query, schema, signal));
    }
    return all;
  }

  async text(path: string, signal?: AbortSignal): Promise<string> {
    return (await this.#request([path], { signal, timeoutMs: DOWNLOAD_MS })).body;
  }

  async post<T>(
    path: string,
    body: object,
    schema: z.ZodMiniType<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const args = [path, "--method", "POST", "--input", "-"];
    return this.#parsed(await this.#request(args, { signal, stdin: JSON.stringify(body) }), schema);
  }

  #request(args: readonly string[], options: RequestOptions): Promise<Answer> {
    const { signal, stdin } = options;
    const answered = this.#turn.then(async () => {
      const clock = this.#clock;
      const waitMs = this.#limitedUntil - clock.uptime();
      if (waitMs > 0) throw this.#failure(`its rate limit lasts ${duration(waitMs)} more`);
      if (stdin) await sleep(clock, Math.max(0, this.#nextWriteAt - clock.uptime()), signal);
      const answer = await this.#send(args, options);
      if (stdin) this.#nextWriteAt = clock.uptime() + WRITE_SPACING_MS;
      return this.#checked(answer);
    });
    this.#turn = answered.catch(() => {});
    return answered;
  }

  async #send(args: readonly string[], options: RequestOptions): Promise<Answer> {
    const { signal } = options;
    signal?.throwIfAborted();
    const argv = ["gh", "api", "--hostname", this.#host, "--include", ...args];
    const { exitCode, stdout, stderr } = await capture({ ...this.#place, ...options, argv });
    signal?.throwIfAborted();
    if (stderr.includes(`pass ${ESCAPES_FLAG}`) && !args.includes(ESCAPES_FLAG)) {
      return await this.#send([...args, ESCAPES_FLAG], options);
    }
    const answer = answerOf(stdout);
    // `gh` fails for any status from 300 up, and for an answer that broke off.
    if (answer && (exitCode === 0 || answer.status >= 300)) return answer;
    throw this.#failure(stderr || "it did not answer");
  }

  #checked(answer: Answer): Answer {
    const { status, body } = answer;
    const waitMs = limitWaitMs(answer, this.#clock.now(), this.#limits);
    this.#limitedUntil = this.#clock.uptime() + waitMs;
    this.#limits = waitMs && status >= 400 ? this.#limits + 1 : 0;
    if (status < 400) return answer;
    const { message = "", errors = [] } = problemSchema.safeParse(tryParse(body)).data ?? {};
    const isFinal = !waitMs && [403, 404, 410, 422].includes(status);
    const said = `${[message, ...errors].join(": ")} (HTTP ${status})`;
    throw this.#failure(said, isFinal ? "github_refused" : undefined);
  }

  #parsed<T>({ body }: Answer, schema: z.ZodMiniType<T>): T {
    const parsed = schema.safeParse(tryParse(body));
    if (parsed.success) return parsed.data;
    throw this.#failure(`its answer is not GitHub's (${firstProblem(parsed.error)})`);
  }

  #failure(said: string, code = "delivery_unavailable"): UserError {
    const host = this.#host;
    return new UserError(`gh failed on ${host}: ${oneLine(redact(said), 300)}`, {
      hint: `Run gh auth login --hostname ${host}. If that is not GitHub, use --deliver push.`,
      code,
    });
  }
}
