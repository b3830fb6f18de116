/** What agents have written in the workspace, and the outside services connected to it. @module */

import type { Json } from "../http.ts";
import { type Settings, timestamp } from "../settings.ts";
import type { Connection } from "./directory.ts";
import type { Seen } from "./seen.ts";

const REPLAY_MS = 24 * 3_600_000;

export interface Post {
  id: string;
  content: string;
  /** An agent's handle, or the person's email. */
  author: string;
  created_at: string;
  channel_id?: string;
  parent_id?: string | null;
  work_item_id?: string;
  conversation_id?: string;
  /** `progress` or `final`, on a reply to an instruction. */
  kind?: string;
}

export type Draft = Omit<Post, "id" | "created_at" | "author">;

export interface OwnerMessage {
  body: string;
  kind: string;
  dedupe_key?: string;
}

export interface ServiceTool {
  provider: string;
  name: string;
  description?: string;
  inputSchema?: Json;
  outputSchema?: Json;
  /** @default true */
  connected?: boolean;
  run(args: Json): unknown;
}

export class Content {
  readonly channels = [{ id: "general", name: "general" }];
  readonly messages: Post[] = [];
  readonly comments: Post[] = [];
  readonly directMessages: Post[] = [];
  /** Progress notes from running jobs. */
  readonly activity: { detail: string; subject?: string }[] = [];
  readonly serviceTools: ServiceTool[] = [];
  readonly ownerMessages: (OwnerMessage & { connection: Connection; at: number })[] = [];

  constructor(private readonly settings: Settings, private readonly seen: Seen) {}

  post(list: Post[], by: Connection, draft: Draft): Post {
    const id = crypto.randomUUID();
    const post = { id, created_at: timestamp(this.settings), ...draft, author: by.agent.handle };
    list.push(post);
    return post;
  }

  postInChannel(by: Connection, draft: Draft): Post {
    const post = this.post(this.messages, by, draft);
    this.seen.add("message", `thread:${post.parent_id ?? post.id}`, post.content, by);
    return post;
  }

  replyInDm(by: Connection, draft: Draft): Post {
    this.seen.add("message", `dm:${draft.conversation_id}`, draft.content, by);
    return this.post(this.directMessages, by, draft);
  }

  /** False if the message repeats a key of the last 24 hours, and so was not sent. */
  tellOwner(connection: Connection, message: OwnerMessage): boolean {
    const at = this.settings.now();
    const repeats = message.dedupe_key !== undefined &&
      this.ownerMessages.some((sent) =>
        sent.dedupe_key === message.dedupe_key && sent.connection.owner === connection.owner &&
        at - sent.at < REPLAY_MS
      );
    if (repeats) return false;
    this.ownerMessages.push({ ...message, connection, at });
    this.seen.add("owner_dm", "owner", message.body, connection);
    return true;
  }
}
