/** Work items, with their records and comments. The hosted tools and REST both write here. @module */

import { found, invalidField, type Json } from "../http.ts";
import { timestamp } from "../settings.ts";
import type { Draft, Post } from "./content.ts";
import type { Agent, Connection, Person } from "./directory.ts";
import type { World } from "./world.ts";

export interface WorkItem {
  agent: Agent;
  assigner?: Person;
  record: Json;
  /** In wire form, oldest first, whoever wrote them. */
  comments: Json[];
}

interface NewComment {
  id?: string;
  body: string;
  author: { type: string; id: string };
  metadata?: Json;
  /** Absent for a person and for the hosted agent. */
  via?: Connection;
}

const STATUSES = ["todo", "in_progress", "blocked", "changes_requested", "review", "done"];

/** As much of the record as an event carries. */
export function summaryOf({ record: { id, short_id, title, kind, status } }: WorkItem): Json {
  return { id, short_id, title, kind, status };
}

export class WorkItems {
  readonly #byId = new Map<string, WorkItem>();

  constructor(private readonly world: World) {}

  add(agent: Agent, fields: { id: string; short_id: string; title: string }): WorkItem {
    const record = {
      kind: "bug",
      status: "todo",
      priority: "normal",
      description: null,
      acceptance_criteria: null,
      metadata: {},
      updated_at: timestamp(this.world.settings),
      ...fields,
    };
    const item = { agent, record, comments: [] };
    this.#byId.set(fields.id, item);
    return item;
  }

  all(): WorkItem[] {
    return [...this.#byId.values()];
  }

  /** By id, or by subject. */
  find(id: string): WorkItem | undefined {
    return this.#byId.get(id.replace(/^work_item:/, ""));
  }

  /** By id or short id, or a 404. */
  visibleTo(connection: Connection, ref: string): WorkItem {
    return found(this.#lookUp(connection, ref), "Work item");
  }

  describe({ record }: WorkItem): Json {
    const { leases, routing } = this.world;
    const subject = `work_item:${record.id}`;
    const [lease, holder] = [leases.on(subject), leases.holds.get(subject)];
    return {
      ...record,
      reservation: lease && { holder: { connection_id: lease.connection.id } },
      run_on_this_mac: holder && { connection_id: holder.id, online: routing.isOnCall(holder) },
    };
  }

  setStatus(item: WorkItem, to: string, by: Connection): Json {
    if (!STATUSES.includes(to)) throw invalidField("status", "Unknown status");
    const from = item.record.status;
    if (from !== to) {
      Object.assign(item.record, { status: to, updated_at: timestamp(this.world.settings) });
      this.world.seen.add("status", `work_item:${item.record.id}`, to, by);
      this.#echo(item, by, "work_item.status_changed", { from, to });
    }
    return this.describe(item);
  }

  /** A machine's comment. The item may be one that no event has named. */
  commentAs(by: Connection, draft: Draft, metadata?: Json): Post {
    const { content, seen } = this.world;
    const item = this.#lookUp(by, draft.work_item_id ?? "");
    const post = content.post(content.comments, by, draft);
    seen.add("comment", `work_item:${item?.record.id ?? draft.work_item_id}`, post.content, by);
    if (item) {
      const author = { type: "agent", id: by.agent.id };
      this.addComment(item, { id: post.id, body: post.content, author, metadata, via: by });
      this.#echo(item, by, "work_item.comment", { text: post.content });
    }
    return post;
  }

  addComment(item: WorkItem, { id, body, author, metadata, via }: NewComment): void {
    item.record.updated_at = timestamp(this.world.settings);
    item.comments.push({
      id: id ?? crypto.randomUUID(),
      body,
      created_at: item.record.updated_at,
      author_type: author.type,
      author_id: author.id,
      metadata: metadata ?? {},
      author_actor: author.type === "agent"
        ? { via_connection: via ? { id: via.id, status: "active" } : null }
        : undefined,
    });
  }

  #lookUp({ agent }: Connection, ref: string): WorkItem | undefined {
    const item = this.#byId.get(ref) ?? this.all().find(({ record }) => record.short_id === ref);
    return item?.agent.workspace === agent.workspace ? item : undefined;
  }

  #echo(item: WorkItem, { agent }: Connection, kind: string, payload: Json): void {
    if (!this.world.settings.echoOwnWrites) return;
    this.world.events.append({
      kind,
      subject: `work_item:${item.record.id}`,
      reservable: kind === "work_item.comment",
      actor: { type: "agent", id: agent.id, display_name: agent.name },
      payload: { ...payload, work_item: summaryOf(item) },
    }, { agent: item.agent });
  }
}
