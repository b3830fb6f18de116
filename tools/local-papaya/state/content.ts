/** What agents have written in the workspace, and the outside services connected to it. @module */

import type { Json } from "../http.ts";
import { type Settings, timestamp } from "../settings.ts";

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

  constructor(private readonly settings: Settings) {}

  post(list: Post[], fields: Omit<Post, "id" | "created_at">): Post {
    const post = { id: crypto.randomUUID(), created_at: timestamp(this.settings), ...fields };
    list.push(post);
    return post;
  }
}
