/**
 * As much of GitHub's REST API as delivery uses, written from its documentation.
 *
 * @module
 */

import { sha256Hex } from "../../src/lib/text.ts";
import type { HostedRepository } from "./repository.ts";

type Json = Record<string, unknown>;

const OWNER = "acme";
export const FULL_NAME = `${OWNER}/shop`;
export const TOKEN = "gho_standin0123456789abcdefghijklmnopqrs";

export interface Pull {
  number: number;
  title: string;
  body: string;
  draft: boolean;
  head: string;
  base: string;
  /** Its head no longer follows the branch once it is closed. */
  closed?: { sha: string; merged: boolean };
  reviews: Json[];
  reviewComments: Json[];
  comments: Json[];
}

export interface Check {
  name: string;
  /** `null` while it runs. */
  conclusion: string | null;
  log?: string;
}

function refusal(status: number, message: string, errors?: Json[]): Response {
  return Response.json({ message, errors, status: String(status) }, { status });
}

export class Api {
  isPrivate = true;
  hasDrafts = true;
  readonly pulls: Pull[] = [];
  /** By login. Anyone else can only read. */
  readonly permissions: Record<string, string> = { owner: "admin" };
  /** The check runs and the commit statuses of a commit. */
  checksOf: (sha: string) => Check[] = () => [];
  statusesOf: (sha: string) => Json[] = () => [];
  readonly #repository: HostedRepository;
  readonly #logs: string[] = [];

  constructor(repository: HostedRepository) {
    this.#repository = repository;
  }

  async handle(request: Request): Promise<Response> {
    const url = new URL(request.url);
    const log = /^\/logs\/(\d+)$/.exec(url.pathname)?.[1];
    if (log) return new Response(this.#logs[Number(log)]);
    if (!request.headers.get("authorization")?.endsWith(` ${TOKEN}`)) {
      return refusal(401, "Bad credentials");
    }
    const path = new RegExp(`^(?:/api/v3)?/repos/${FULL_NAME}(.*)`).exec(url.pathname)?.[1];
    if (request.method === "POST" && path === "/pulls") return this.#create(await request.json());
    const found = request.method === "GET" && path !== undefined && this.#read(path, url);
    if (!found) return refusal(404, "Not Found");
    if (found instanceof Response) return found;
    const headers = { etag: `W/"${await sha256Hex(JSON.stringify(found))}"` };
    return request.headers.get("if-none-match") === headers.etag
      ? new Response(null, { status: 304, headers })
      : Response.json(found, { headers });
  }

  #read(path: string, { searchParams: query }: URL): object | undefined {
    const size = Math.min(100, Number(query.get("per_page") ?? 30));
    const page = <T>(all: T[]): T[] =>
      all.slice(size * (Number(query.get("page") ?? 1) - 1)).slice(0, size);
    const [, kind, id = "", part] = /^\/(\w+)\/(.+?)(?:\/([a-z-]+))?$/.exec(path) ?? [];
    const pull = this.pulls[Number(id) - 1];
    const commit = (): string => this.#repository.git("rev-parse", decodeURIComponent(id))!;
    switch (kind ? `${kind} ${part ?? ""}`.trim() : path) {
      case "":
        return { full_name: FULL_NAME, private: this.isPrivate, permissions: { push: true } };
      case "/pulls": {
        const state = query.get("state") ?? "open";
        const all = this.pulls.filter(({ head }) => query.get("head") === `${OWNER}:${head}`)
          .map((each) => this.#summary(each)).reverse();
        return page(all.filter((each) => state === "all" || each.state === state));
      }
      case "pulls": {
        if (!pull) return undefined;
        const mergeable = pull.closed ? null : !!this.#repository.merged(pull.base, pull.head);
        return { ...this.#summary(pull), merged: !!pull.closed?.merged, mergeable };
      }
      case "pulls reviews":
        return pull && page(pull.reviews);
      case "pulls comments":
        return pull && page(pull.reviewComments);
      case "issues comments":
        return pull && page(pull.comments);
      case "collaborators permission":
        return { permission: this.permissions[id] ?? "read" };
      case "commits check-runs": {
        const runs = this.checksOf(commit()).map((check) => this.#checkRun(check));
        return { total_count: runs.length, check_runs: page(runs) };
      }
      case "commits status": {
        const statuses = this.statusesOf(commit());
        const states = statuses.map(({ state }) => state);
        const state = states.includes("failure") || states.includes("error")
          ? "failure"
          : states.length === 0 || states.includes("pending")
          ? "pending"
          : "success";
        return { state, total_count: statuses.length, statuses: page(statuses) };
      }
      case "actions logs": {
        const location = `https://logs.invalid/logs/${id.replace("jobs/", "")}`;
        return new Response(null, { status: 302, headers: { location } });
      }
    }
  }

  #checkRun({ name, conclusion, log = "" }: Check): Json {
    if (!this.#logs.includes(log)) this.#logs.push(log);
    return {
      id: this.#logs.indexOf(log),
      name,
      status: conclusion ? "completed" : "in_progress",
      conclusion,
      app: { slug: "github-actions" },
      output: { title: null, summary: null, text: null },
    };
  }

  #summary({ number, title, body, draft, head, base, closed }: Pull): Json {
    return {
      number,
      title,
      body,
      draft,
      html_url: `https://github.example/${FULL_NAME}/pull/${number}`,
      state: closed ? "closed" : "open",
      merged_at: closed?.merged ? "2026-01-01T00:00:00Z" : null,
      head: { ref: head, sha: closed?.sha ?? this.#repository.tip(head) },
      base: { ref: base },
    };
  }

  #create(asked: Pick<Pull, "title" | "body" | "draft" | "head" | "base">): Response {
    const { head, base } = asked;
    const problem = asked.draft && !this.hasDrafts
      ? { code: "custom", message: "Draft pull requests are not supported in this repository." }
      : !asked.title
      ? { field: "title", code: "missing_field" }
      : !this.#repository.tip(head)
      ? { field: "head", code: "invalid" }
      : this.pulls.some((pull) => !pull.closed && pull.head === head && pull.base === base)
      ? { code: "custom", message: `A pull request already exists for ${OWNER}:${head}.` }
      : undefined;
    if (problem) {
      return refusal(422, "Validation Failed", [{ resource: "PullRequest", ...problem }]);
    }
    const number = this.pulls.length + 1;
    const pull = { ...asked, number, reviews: [], reviewComments: [], comments: [] };
    this.pulls.push(pull);
    return Response.json(this.#summary(pull), { status: 201 });
  }
}
