/**
 * One repository on GitHub. It opens pull requests and reads them, and can do nothing else.
 *
 * @module
 */

import * as z from "zod/mini";
import { isUserError } from "../../lib/errors.ts";
import { lenient, maybeText } from "../../lib/schema.ts";
import { withoutEscapes } from "../../lib/text.ts";
import type { Gh } from "./gh.ts";

const repositorySchema = z.object({
  full_name: z.string(),
  private: z.boolean(),
  permissions: lenient(z.object({ push: z.boolean() })),
});
const pullSchema = z.object({
  number: z.number(),
  html_url: z.string(),
  state: z.string(),
  merged_at: maybeText,
  /** Absent in a list, and while GitHub works it out. */
  mergeable: lenient(z.boolean()),
  head: z.object({ sha: z.string() }),
  base: z.object({ ref: z.string() }),
});
const checkRunsSchema = z.pipe(
  z.object({
    check_runs: z.array(z.object({
      id: z.number(),
      name: z.string(),
      conclusion: maybeText,
      app: lenient(z.object({ slug: z.string() })),
      output: lenient(z.object({ title: maybeText, summary: maybeText, text: maybeText })),
    })),
  }),
  z.transform(({ check_runs }) => check_runs),
);
const statusesSchema = z.pipe(
  z.object({
    statuses: z.array(z.object({ context: z.string(), state: z.string(), description: maybeText })),
  }),
  z.transform(({ statuses }) => statuses),
);
/** Reviews, comments on lines and comments in the conversation. */
const postsSchema = z.array(z.object({
  id: z.number(),
  user: lenient(z.object({ login: z.string(), type: z.string() })),
  body: maybeText,
  state: maybeText,
  pull_request_review_id: lenient(z.number()),
  path: maybeText,
  line: lenient(z.number()),
  /** For when a later commit has changed that line. */
  original_line: lenient(z.number()),
}));
const permissionSchema = z.object({ permission: z.string() });

export type Pull = z.infer<typeof pullSchema>;

export interface Check {
  readonly name: string;
  /** A `halted` one was cancelled, or needs a person, so no result is to be waited for. */
  readonly result: "passed" | "failed" | "skipped" | "halted" | "pending";
  /** What it says of itself. */
  readonly summary?: string;
  /** Its job in GitHub Actions, which has a log. */
  readonly actionsJob?: number;
}

export interface Comment {
  readonly key: string;
  readonly author: string;
  readonly text: string;
  /** The file and line that it is on. */
  readonly place?: string;
}

/** By a check run's conclusion, or a commit status's state. */
const RESULTS: Readonly<Record<string, Check["result"]>> = {
  success: "passed",
  failure: "failed",
  error: "failed",
  timed_out: "failed",
  neutral: "skipped",
  skipped: "skipped",
  cancelled: "halted",
  action_required: "halted",
  stale: "halted",
};
const LOG_TAIL = 6000;

/** The end of an Actions log, up to its last error: what follows that is only cleaning up. */
function logTail(log: string): string {
  const error = log.lastIndexOf("##[error]");
  const end = error < 0 ? -1 : log.indexOf("\n", error);
  const tail = log.slice(0, end < 0 ? undefined : end).slice(-4 * LOG_TAIL);
  return withoutEscapes(tail).replace(/^\d{4}-[\d-]+T[\d:.]+Z /gm, "").slice(-LOG_TAIL);
}

export class GitHub {
  readonly #gh: Gh;
  /** Such as `acme/shop`. It follows a repository that has been renamed. */
  #name: string;

  constructor(gh: Gh, name: string) {
    this.#gh = gh;
    this.#name = name;
  }

  get #path(): string {
    return `repos/${this.#name}`;
  }

  async describe(signal?: AbortSignal): Promise<{ isPublic: boolean; canPush: boolean }> {
    const found = await this.#gh.get(this.#path, repositorySchema, signal);
    this.#name = found.full_name;
    return { isPublic: !found.private, canPush: found.permissions?.push ?? false };
  }

  pull(number: number, signal: AbortSignal): Promise<Pull> {
    return this.#gh.get(`${this.#path}/pulls/${number}`, pullSchema, signal);
  }

  /** Those from a branch of this repository, open or closed. */
  pullsFrom(branch: string, signal: AbortSignal): Promise<Pull[]> {
    const head = encodeURIComponent(`${this.#name.split("/")[0]}:${branch}`);
    return this.#gh.list(`${this.#path}/pulls?state=all&head=${head}`, z.array(pullSchema), signal);
  }

  /** As a draft, unless the repository's plan has none. */
  open(
    fields: { head: string; base: string; title: string; body: string },
    signal: AbortSignal,
  ): Promise<Pull> {
    const post = (draft: boolean): Promise<Pull> =>
      this.#gh.post(`${this.#path}/pulls`, { ...fields, draft }, pullSchema, signal);
    return post(true).catch((error) => {
      if (isUserError(error, "github_refused") && /draft pull requests/i.test(error.message)) {
        return post(false);
      }
      throw error;
    });
  }

  /** `ref` is a commit, or `heads/<branch>`. Other services than Actions often set statuses. */
  async checks(ref: string, signal?: AbortSignal): Promise<Check[]> {
    const path = `${this.#path}/commits/${ref.split("/").map(encodeURIComponent).join("/")}`;
    const runs = await this.#gh.list(`${path}/check-runs`, checkRunsSchema, signal);
    const statuses = await this.#gh.list(`${path}/status`, statusesSchema, signal);
    return [
      ...runs.map(({ id, name, conclusion = "", app, output = {} }) => ({
        name,
        result: RESULTS[conclusion] ?? "pending",
        summary: Object.values(output).filter(Boolean).join("\n").slice(-LOG_TAIL),
        actionsJob: app?.slug === "github-actions" ? id : undefined,
      })),
      ...statuses.map(({ context, state, description }) => ({
        name: context,
        result: RESULTS[state] ?? "pending",
        summary: description,
      })),
    ];
  }

  /** Its summary has to do if it has no log, or if that has expired. */
  async logOf({ actionsJob, summary = "" }: Check, signal: AbortSignal): Promise<string> {
    if (actionsJob === undefined) return summary;
    const path = `${this.#path}/actions/jobs/${actionsJob}/logs`;
    const log = await this.#gh.text(path, signal).catch((error) => {
      if (!isUserError(error, "github_refused")) throw error;
    });
    return log ? logTail(log) : summary;
  }

  /** What people have written, less approvals, and reviews that are unsent or dismissed. */
  async comments(number: number, signal: AbortSignal): Promise<Comment[]> {
    const read = (path: string): Promise<z.infer<typeof postsSchema>> =>
      this.#gh.list(`${this.#path}/${path}`, postsSchema, signal);
    // Before the reviews, so that each comment's review is among those.
    const line = await read(`pulls/${number}/comments`);
    const reviews = await read(`pulls/${number}/reviews`);
    const silent = reviews.filter(({ state }) => state === "PENDING" || state === "DISMISSED");
    const posts = {
      review: reviews.filter((review) => review.state !== "APPROVED" && !silent.includes(review)),
      line: line.filter((each) => !silent.some(({ id }) => id === each.pull_request_review_id)),
      comment: await read(`issues/${number}/comments`),
    };
    return Object.entries(posts).flatMap(([kind, list]) =>
      list.flatMap(({ id, user, body, path, original_line, line = original_line }) => {
        if (user?.type !== "User" || !body?.trim()) return [];
        const place = path && (line ? `${path}:${line}` : path);
        return { key: `${kind}-${id}`, author: user.login, text: body, place };
      })
    );
  }

  /** GitHub counts a maintainer as `write` here, and a triager as `read`. */
  async canWrite(login: string, signal: AbortSignal): Promise<boolean> {
    const path = `${this.#path}/collaborators/${encodeURIComponent(login)}/permission`;
    const found = await this.#gh.get(path, permissionSchema, signal).catch((error) => {
      // Any other refusal is about our token, and says nothing of this person.
      if (!isUserError(error) || !error.message.endsWith("(HTTP 404)")) throw error;
    });
    return found?.permission === "admin" || found?.permission === "write";
  }
}
