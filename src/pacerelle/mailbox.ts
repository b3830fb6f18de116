/**
 * The inbox as the tools show it: requests, cursors, replies, history and checkpoints.
 *
 * @module
 */

import type { Checkpoint } from "../inbox/checkpoints.ts";
import type { Inbox, Item } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import { timestamp } from "../lib/clock.ts";
import { type Incoming, type Outgoing, WIDGET_RESPONSE } from "./messages.ts";
import { rejected } from "./refusal.ts";
import { requireMessage } from "./targets.ts";

export interface WaitRequest {
  conversationId?: string;
  afterCursor?: string;
  limit: number;
  timeoutMs: number;
}

export interface CheckpointRequest {
  sourceMessageId: string;
  summary: string;
  nextAction: string;
  hostSessionLabel?: string;
  status: Checkpoint["status"];
}

interface SavedReply {
  reply: Outgoing;
  /** The last message received before it, which places it in the history. */
  after: number;
}

type Json = Record<string, unknown>;

const REPLIES_KEPT = 50;

export class Mailbox {
  readonly #inbox: Inbox<Incoming>;
  readonly #replies: Records<SavedReply>;

  /** Whatever was still being sent belonged to a process that has died. */
  constructor(inbox: Inbox<Incoming>) {
    this.#inbox = inbox;
    this.#replies = inbox.records("replies");
    for (const reply of this.uncertainSends()) {
      if (reply.delivery_status !== "sending") continue;
      this.recordReply({ ...reply, delivery_status: "unknown" });
    }
  }

  recordReply(reply: Outgoing): void {
    this.#inbox.transaction(() => {
      const after = this.#replies.get(reply.local_id)?.after ?? this.#inbox.lastSequence();
      this.#replies.set(reply.local_id, { reply, after });
      this.#replies.keepNewest(REPLIES_KEPT);
    });
  }

  uncertainSends(): Outgoing[] {
    return this.#replies.values().map(({ reply }) => reply)
      .filter((reply) => reply.delivery_status !== "submitted");
  }

  get pendingCount(): number {
    return this.#inbox.count();
  }

  cursor(sequence: number = this.#inbox.lastSequence()): string {
    return `${this.#inbox.epoch}:${sequence}`;
  }

  #sequenceOf(cursor: string): number {
    const sequence = Number(/:(\d+)$/.exec(cursor)?.[1]);
    if (cursor === this.cursor(sequence) && sequence <= this.#inbox.lastSequence()) return sequence;
    throw rejected("afterCursor is not a cursor of this inbox.", "Leave it out to start afresh.");
  }

  async wait(request: WaitRequest, signal: AbortSignal): Promise<Json> {
    const { conversationId: topic, afterCursor, limit, timeoutMs } = request;
    const after = afterCursor === undefined ? 0 : this.#sequenceOf(afterCursor);
    const found = await this.#inbox.until(() => {
      const items = this.#inbox.pending({ topic, after, limit: limit + 1 });
      return items.length ? items : undefined;
    }, { timeoutMs, signal }) ?? [];
    const page = found.slice(0, limit);
    return {
      status: page.length ? "messages" : "timeout",
      messages: page.map(shownMessage),
      cursor: this.cursor(page.at(-1)?.sequence ?? after),
      has_more: found.length > limit,
    };
  }

  markProcessed(id: string, note: string | undefined): Json {
    if (this.#inbox.recognise(id) === "new") requireMessage(this.#inbox, "messageId", id);
    this.#inbox.markProcessed(id, note);
    return { ok: true, message_id: id, pending_count: this.pendingCount };
  }

  /** The newest `limit` entries, oldest first. */
  history(conversation: string | undefined, limit: number): unknown[] {
    const received = this.#inbox.recent({ topic: conversation, limit })
      .map((item) => ({ position: item.sequence, entry: shownMessage(item) }));
    const sent = this.#replies.values()
      .filter(({ reply }) => (conversation ?? reply.conversation_id) === reply.conversation_id)
      .sort((a, b) => Date.parse(a.reply.recorded_at) - Date.parse(b.reply.recorded_at))
      .map(({ reply, after }) => ({ position: after + 0.5, entry: reply }));
    return [...received, ...sent].sort((a, b) => a.position - b.position).slice(-limit)
      .map(({ entry }) => entry);
  }

  saveCheckpoint(request: CheckpointRequest): Json {
    const { sourceMessageId: id, summary, nextAction, hostSessionLabel: label, status } = request;
    const topic = requireMessage(this.#inbox, "sourceMessageId", id).conversation_id;
    const saved = this.#inbox.checkpoints.save({ id, topic, summary, nextAction, label, status });
    return shownCheckpoint(saved);
  }

  checkpoints(conversation: string | undefined, includeCompleted: boolean): Json[] {
    return this.#inbox.checkpoints.list({ topic: conversation, includeCompleted })
      .map(shownCheckpoint);
  }

  latestMessage(): Json {
    const [item] = this.#inbox.recent({ limit: 1 });
    return item ? shownMessage(item) : { status: "empty" };
  }

  pendingWidgetResponse(): Json {
    const [item] = this.#inbox.pending({ kind: WIDGET_RESPONSE, newestFirst: true, limit: 1 });
    if (!item) return { status: "empty" };
    const { conversation_id, from, widget_response } = item.body;
    return { message_id: item.id, conversation_id, from, ...widget_response };
  }
}

function shownMessage({ id, sequence, body, addedAt, processedAt, note }: Item<Incoming>): Json {
  return {
    id,
    direction: "incoming",
    sequence,
    ...body,
    attachments: body.attachments.map(({ key_b64: _key, iv_b64: _iv, ...metadata }) => metadata),
    recorded_at: timestamp(addedAt),
    processed_at: processedAt === undefined ? null : timestamp(processedAt),
    processing_note: note,
  };
}

function shownCheckpoint(checkpoint: Checkpoint): Json {
  return {
    source_message_id: checkpoint.id,
    conversation_id: checkpoint.topic,
    summary: checkpoint.summary,
    next_action: checkpoint.nextAction,
    host_session_label: checkpoint.label,
    status: checkpoint.status,
    updated_at: timestamp(checkpoint.updatedAt),
  };
}
