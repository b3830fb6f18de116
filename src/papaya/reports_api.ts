/**
 * The routes with which a listener follows its work and reports on it, with no model.
 *
 * Nothing here retries: only the caller knows whether a write may be repeated.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText, onDemand } from "../lib/schema.ts";
import { unlessMissing } from "./api_error.ts";
import { agentRoute, type CallOptions, type Http, type Method, route } from "./http.ts";

const workItemSchema = onDemand(() =>
  z.looseObject({
    id: z.coerce.string(),
    short_id: maybeText,
    title: maybeText,
    description: maybeText,
    status: maybeText,
    priority: maybeText,
    updated_at: maybeText,
    url: maybeText,
    metadata: lenient(z.record(z.string(), z.unknown())),
  })
);

/** A comment, a follow-up or a channel's message. The last has `content` for `body`. */
const postsSchema = onDemand(() =>
  z.array(z.looseObject({
    id: z.coerce.string(),
    body: maybeText,
    content: maybeText,
    created_at: maybeText,
    author_type: maybeText,
    author_id: maybeText,
    author_display_name: maybeText,
  }))
);

/** A write may answer with no body at all. */
const createdSchema = onDemand(() => lenient(z.object({ id: maybeText, turn_id: maybeText })));

/** With every field that Papaya sent. */
export type WorkItem = z.infer<ReturnType<typeof workItemSchema>>;
export type Post = z.infer<ReturnType<typeof postsSchema>>[number];
export type Milestone = "picked_up" | "delivered" | "blocked" | "done";
/** Older servers refuse it: send it only for an instruction that has an `intent`. */
export type ReplyKind = "progress" | "final";

export interface InstructionResult {
  status: "done" | "failed";
  result_summary: string;
  result_message_id?: string;
}

export interface OwnerMessage {
  body: string;
  kind: "notice" | "question";
  /** Papaya drops a message whose key it saw in the last 24 hours. */
  dedupe_key: string;
}

export class ReportsApi {
  readonly #http: Http;
  readonly #base: string;
  readonly #me: string;

  constructor(http: Http, workspaceId: string) {
    this.#http = http;
    this.#base = route`/workspaces/${workspaceId}`;
    this.#me = agentRoute(workspaceId);
  }

  /** By id or short id. `undefined` if Papaya knows no such item. */
  workItem(ref: string, options?: CallOptions): Promise<WorkItem | undefined> {
    return unlessMissing(this.#get(this.#item(ref), workItemSchema(), options));
  }

  async setStatus(itemId: string, status: string, options?: CallOptions): Promise<void> {
    await this.#write("PATCH", this.#item(itemId), { status }, options);
  }

  /** Oldest first. */
  comments(itemId: string, options?: CallOptions): Promise<Post[]> {
    return this.#get(`${this.#item(itemId)}/comments`, postsSchema(), options);
  }

  /** Like the other posts, this returns the new post's id if Papaya tells it. */
  comment(itemId: string, body: string, options?: CallOptions): Promise<string | undefined> {
    return this.#write("POST", `${this.#item(itemId)}/comments`, { body }, options);
  }

  /** Asks for an item that a connection of this home had. False if refused, or unsupported. */
  async reclaim(itemId: string, options?: CallOptions): Promise<boolean> {
    const path = `/agent-client${this.#item(itemId)}/reclaim`;
    const schema = z.object({ reclaimed: z.boolean() });
    const asked = this.#http.request("POST", path, { ...options, body: {}, schema });
    return (await unlessMissing(asked))?.reclaimed ?? false;
  }

  /** A thread's latest replies. */
  threadReplies(channelId: string, parentId?: string, options?: CallOptions): Promise<Post[]> {
    const query = { parent_id: parentId, limit: 50 };
    return this.#get(this.#messages(channelId), postsSchema(), { ...options, query });
  }

  replyInThread(
    channelId: string,
    reply: { content: string; parent_id: string | null; kind?: ReplyKind },
    options?: CallOptions,
  ): Promise<string | undefined> {
    return this.#write("POST", this.#messages(channelId), reply, options);
  }

  replyInDm(
    conversationId: string,
    reply: { text: string; kind?: ReplyKind },
    options?: CallOptions,
  ): Promise<string | undefined> {
    const path = this.#me + route`/dm-conversations/${conversationId}/replies`;
    return this.#write("POST", path, reply, options);
  }

  /** Safe to repeat: a task takes each milestone once. */
  async milestone(
    taskId: string,
    reply: { text: string; milestone: Milestone },
    options?: CallOptions,
  ): Promise<void> {
    await this.#write("POST", this.#base + route`/machine-tasks/${taskId}/reply`, reply, options);
  }

  /** `routed` and `picked_up` are open. `undefined` if Papaya knows no such instruction. */
  async instructionStatus(ref: string, options?: CallOptions): Promise<string | undefined> {
    const schema = z.object({ status: z.string() });
    return (await unlessMissing(this.#get(this.#instruction(ref), schema, options)))?.status;
  }

  /** Oldest first. Empty on a server that has no follow-ups. */
  async followUps(ref: string, options?: CallOptions): Promise<Post[]> {
    const path = `${this.#instruction(ref)}/follow-ups`;
    const query = { limit: 200 };
    return await unlessMissing(this.#get(path, postsSchema(), { ...options, query })) ?? [];
  }

  /** Needs this connection's lease. Papaya takes one result, and answers a second with 409. */
  async reportResult(ref: string, result: InstructionResult, options?: CallOptions): Promise<void> {
    await this.#write("POST", `${this.#instruction(ref)}/result`, result, options);
  }

  /** Writes to whoever connected this machine. */
  async tellOwner(message: OwnerMessage, options?: CallOptions): Promise<void> {
    await this.#write("POST", `${this.#me}/owner-dm/messages`, message, options);
  }

  async putSnapshot(snapshot: object, options?: CallOptions): Promise<void> {
    await this.#write("PUT", `${this.#me}/connection/status`, snapshot, options);
  }

  #get<T>(
    path: string,
    schema: z.ZodMiniType<T>,
    options?: CallOptions & { query?: Record<string, string | number | undefined> },
  ): Promise<T> {
    return this.#http.request("GET", path, { ...options, schema });
  }

  async #write(
    method: Method,
    path: string,
    body: object,
    options?: CallOptions,
  ): Promise<string | undefined> {
    const created = createdSchema().parse(
      await this.#http.request(method, path, { ...options, body }),
    );
    return created?.id ?? created?.turn_id;
  }

  #item(ref: string): string {
    return this.#base + route`/work-items/${ref}`;
  }

  #instruction(ref: string): string {
    return this.#base + route`/machine-instructions/${ref}`;
  }

  #messages(channelId: string): string {
    return this.#base + route`/channels/${channelId}/messages`;
  }
}
