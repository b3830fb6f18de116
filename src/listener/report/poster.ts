/**
 * Sends one post, so that it shows once.
 *
 * Most routes drop a repeat by themselves. A reply's does not: after a lost answer we read the
 * place back, and if it cannot be read we take the reply as sent.
 *
 * @module
 */

import type { RuleCheck } from "../../agent/rules.ts";
import type { Clock } from "../../lib/clock.ts";
import { whoami } from "../../papaya/agent_api.ts";
import { isApiError, mayHaveBeenDone } from "../../papaya/api_error.ts";
import { asToolCall, type Destination } from "../../papaya/destination.ts";
import type { CallOptions, Http } from "../../papaya/http.ts";
import { type Completion, JobsApi } from "../../papaya/jobs_api.ts";
import { ReportsApi } from "../../papaya/reports_api.ts";
import type { Post, Reply, Try } from "./post.ts";
import { says } from "./wording.ts";

export interface PosterDependencies {
  http: Http;
  workspaceId: string;
  connectionId: string;
  clock: Clock;
  /** The agent's rules as they are now. */
  rules(): Promise<RuleCheck>;
}

export type Posted =
  /** It shows, or is no longer needed. */
  | { state: "sent" }
  | { state: "wait"; ms: number }
  /** Trying again would change nothing. */
  | { state: "refused" | "uncertain" | "withheld"; reason: string };

export interface Sending {
  /** A try whose answer never came. */
  lost: Try | undefined;
  /** Stores a try before it is made, and clears it once it is known to have done nothing. */
  note(attempt: Try | undefined): void;
  signal: AbortSignal;
}

const SENT = { state: "sent" } as const;
const FINAL_STATUSES = [400, 403, 404, 405, 409, 410, 413, 422];
/** A request that we gave up on may reach Papaya for about this long. */
const IN_FLIGHT_MS = 30_000;
/** What is kept of a dispatched job's output that the server finds too large. */
const SHORT_OUTPUT = 10_000;

export class Poster {
  readonly #deps: PosterDependencies;
  readonly #api: ReportsApi;
  /** The reply that each instruction's result points to, until that is sent. */
  readonly #finalReplies = new Map<string, string | undefined>();

  constructor(deps: PosterDependencies) {
    this.#deps = deps;
    this.#api = new ReportsApi(deps.http, deps.workspaceId);
  }

  /** Rejects if it is worth trying again. */
  async send(post: Post, sending: Sending): Promise<Posted> {
    const posted = await this.#try(post, sending);
    if (post.type === "result") this.#finalReplies.delete(post.instruction);
    return posted;
  }

  async #try(post: Post, sending: Sending): Promise<Posted> {
    try {
      return await this.#send(post, sending);
    } catch (error) {
      if (!isApiError(error, ...FINAL_STATUSES)) throw error;
      // A dispatched job's result is its only trace, so it waits for a connection that may post it.
      if (post.type === "completion" && error.status === 403) throw error;
      const repeat = error.status === 409 &&
        (post.type === "completion" || error.message.includes("already_reported"));
      const olderServer = [404, 405].includes(error.status!) &&
        (post.type === "owner" || post.type === "milestone");
      return repeat || olderServer ? SENT : { state: "refused", reason: error.message };
    }
  }

  async #send(post: Post, sending: Sending): Promise<Posted> {
    const api = this.#api;
    const call = { signal: sending.signal };
    const denial = await this.#denialOf(post);
    if (denial && post.type !== "result") return { state: "withheld", reason: denial };

    switch (post.type) {
      case "reply":
        return await this.#reply(post, sending);
      case "status": {
        const current = (await api.workItem(post.itemId, call))?.status ?? "";
        if (post.from.includes(current)) await api.setStatus(post.itemId, post.to, call);
        return SENT;
      }
      case "milestone":
        await api.milestone(post.taskId, { text: post.text, milestone: post.milestone }, call);
        return SENT;
      case "result": {
        const { instruction, status } = post;
        const result_summary = denial ? "The agent's rules withhold the summary." : post.text;
        const result_message_id = this.#finalReplies.get(instruction);
        await api.reportResult(instruction, { status, result_summary, result_message_id }, call);
        return SENT;
      }
      case "owner": {
        const dedupe_key = `${this.#deps.connectionId.slice(0, 8)}-${post.key}`.slice(0, 128);
        await api.tellOwner({ body: post.text, kind: "notice", dedupe_key }, call);
        return SENT;
      }
      case "completion":
        await this.#complete(post.jobId, post.completion, sending.signal);
        return SENT;
    }
  }

  /** Rules name tools, so a post is judged as the tool call that would have made it. */
  async #denialOf(post: Post): Promise<string | undefined> {
    const saying = (to: Destination | undefined, text: string) => to && asToolCall(to, text);
    const call = post.type === "status"
      ? { name: "patch_work_item", input: { work_item_id: post.itemId, status: post.to } }
      : post.type === "milestone"
      ? saying({ to: "task", taskId: post.taskId }, post.text)
      : "destination" in post && saying(post.destination, post.text);
    return call ? (await this.#deps.rules())(call.name, () => call.input) : undefined;
  }

  async #reply(reply: Reply, { lost, note, signal }: Sending): Promise<Posted> {
    const { clock } = this.#deps;
    const call = { signal };
    if (lost && !lost.earlier) {
      return {
        state: "uncertain",
        reason: "Papaya's answer was lost, and it cannot be read back.",
      };
    }
    if (reply.instruction && await this.#isClosed(reply.instruction, call)) return SENT;
    const copies = await this.#copiesOf(reply, call);
    if (lost) {
      if (!copies) return { state: "uncertain", reason: "It can no longer be read back." };
      if (copies.some((id) => !lost.earlier!.includes(id))) return SENT;
      const age = Math.abs(clock.now() - lost.at);
      if (age < IN_FLIGHT_MS) return { state: "wait", ms: IN_FLIGHT_MS - age };
    }

    note({ at: clock.now(), earlier: copies });
    try {
      const id = await this.#post(reply, call);
      if (reply.instruction && reply.kind !== "progress") {
        this.#finalReplies.set(reply.instruction, id?.slice(0, 128));
      }
      return SENT;
    } catch (error) {
      if (isApiError(error) && !mayHaveBeenDone(error)) note(undefined);
      throw error;
    }
  }

  async #isClosed(instruction: string, call: CallOptions): Promise<boolean> {
    const status = await unlessRefused(this.#api.instructionStatus(instruction, call));
    return status !== undefined && status !== "routed" && status !== "picked_up";
  }

  /** The ids of the posts there that have these words, or `undefined` if we cannot know. */
  async #copiesOf({ destination, text }: Reply, call: CallOptions): Promise<string[] | undefined> {
    if (destination.to === "dm") {
      // There will be one try only, so it must not be spent in an outage.
      await unlessRefused(whoami(this.#deps.http, call));
      return undefined;
    }
    const posts = await unlessRefused(
      destination.to === "work_item"
        ? this.#api.comments(destination.itemId, call)
        : this.#api.threadReplies(destination.channelId, destination.parentId, call),
    );
    return posts?.filter(({ body, content }) => says(body ?? content, text)).map(({ id }) => id);
  }

  #post({ destination, text, kind }: Reply, call: CallOptions): Promise<string | undefined> {
    switch (destination.to) {
      case "work_item":
        return this.#api.comment(destination.itemId, text, call);
      case "thread": {
        const message = { content: text, parent_id: destination.parentId ?? null, kind };
        return this.#api.replyInThread(destination.channelId, message, call);
      }
      case "dm":
        return this.#api.replyInDm(destination.conversationId, { text, kind }, call);
    }
  }

  async #complete(jobId: string, completion: Completion, signal: AbortSignal): Promise<void> {
    try {
      await new JobsApi(this.#deps.http).complete(jobId, completion, signal);
    } catch (error) {
      if (!isApiError(error, 413) || completion.output.length <= SHORT_OUTPUT) throw error;
      const output = `…${completion.output.slice(1 - SHORT_OUTPUT)}`.toWellFormed();
      await this.#complete(jobId, { ...completion, output }, signal);
    }
  }
}

/** A read that Papaya will never answer, or not in a shape that we know, tells nothing. */
async function unlessRefused<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (isApiError(error, 200, ...FINAL_STATUSES)) return undefined;
    throw error;
  }
}
