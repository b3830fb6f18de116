/**
 * The tools that read the inbox, and record what has been done about it.
 *
 * @module
 */

import * as z from "zod/mini";
import type { Inbox } from "../../inbox/inbox.ts";
import { someText } from "../../lib/schema.ts";
import { defineTool, optional } from "../../lib/tool.ts";
import type { Agent } from "../agent.ts";
import { toolError } from "../errors.ts";
import { type Incoming, wireId } from "../messages.ts";
import { requireMessage } from "../targets.ts";
import {
  abridged,
  excerpt,
  fieldText,
  firstPage,
  type Json,
  LONG_FIELDS,
  MOST_FIELD_CHARACTERS,
  shownCheckpoint,
  wholeMessage,
} from "./results.ts";
import { conversationId, type InboxTool, integer, json, listPage, READS, SAVES } from "./tool.ts";

const offset = integer(0, 1e9, 0);

export function cursorAt(inbox: Inbox<Incoming>, sequence: number): string {
  return `${inbox.epoch}:${sequence}`;
}

function sequenceAt(inbox: Inbox<Incoming>, cursor: string): number {
  const sequence = Number(/:(\d+)$/.exec(cursor)?.[1]);
  if (cursor === cursorAt(inbox, sequence) && sequence <= inbox.lastSequence()) return sequence;
  throw toolError("afterCursor is not a cursor of this inbox.", "Leave it out to start afresh.");
}

/** These two load one message at a time, since each may be megabytes long. */
function* pendingAfter({ store, trust }: Agent, after: number, topic?: string): Generator<Json> {
  for (let item; (item = store.inbox.pending({ topic, after, limit: 1 })[0]);) {
    after = item.sequence;
    yield abridged(wholeMessage(item, trust));
  }
}

/** Requests and replies, newest first, from just before the one whose id is `before`. */
function* history(agent: Agent, topic?: string, before?: string): Generator<Json> {
  const { store: { inbox }, replies, trust } = agent;
  const sent = replies.all().filter(({ reply }) => !topic || reply.conversation_id === topic);
  const at = sent.findIndex(({ reply }) => reply.local_id === before);
  let below = inbox.lastSequence() + 1;
  if (at >= 0) below = sent.splice(at)[0]!.after + 1;
  else if (before) below = requireMessage(inbox, "before", before).sequence;
  const earlier = sent.filter(({ after }) => after < below);
  while (true) {
    const [item] = inbox.recent({ topic, before: below, limit: 1 });
    below = item?.sequence ?? 0;
    while (earlier.length && earlier.at(-1)!.after >= below) yield abridged(earlier.pop()!.reply);
    if (!item) return;
    yield abridged(wholeMessage(item, trust));
  }
}

export function inboxTools(agent: Agent): InboxTool[] {
  const { store: { inbox }, connection, diagnostics, replies, savedFiles, trust } = agent;
  return [
    defineTool({
      name: "wait_for_messages",
      description: "Returns pending requests, oldest first, or waits for one. They stay pending " +
        "until mark_processed. A message with unverified_key may not be from the person it names.",
      input: {
        conversationId,
        afterCursor: optional(
          wireId,
          "The cursor from your last call, to get only newer requests. Omit it when resuming.",
        ),
        limit: integer(1, 50, 20),
        timeoutMs: integer(0, 30_000, 25_000),
      },
      annotations: READS,
      async run({ conversationId: topic, afterCursor, limit, timeoutMs }, signal) {
        const after = afterCursor === undefined ? 0 : sequenceAt(inbox, afterCursor);
        const { page = [], hasMore = false } = await inbox.until(() => {
          const found = firstPage(pendingAfter(agent, after, topic), limit);
          return found.page.length ? found : undefined;
        }, { timeoutMs, signal }) ?? {};
        return json({
          status: page.length ? "messages" : "timeout",
          messages: page,
          cursor: cursorAt(inbox, Number(page.at(-1)?.sequence ?? after)),
          has_more: hasMore,
          connection: connection.state,
          last_error: diagnostics.lastError,
          refused_count: diagnostics.refusedCount || undefined,
        });
      },
    }),

    defineTool({
      name: "read_message",
      description: "Reads, a page at a time, a field that a request or reply lists as truncated.",
      input: { messageId: wireId, field: z._default(z.enum(LONG_FIELDS), "text"), offset },
      annotations: READS,
      run({ messageId, field, offset }) {
        const message: Json = {
          ...replies.get(messageId) ??
            wholeMessage(requireMessage(inbox, "messageId", messageId), trust),
        };
        const whole = fieldText(message[field]);
        const content = excerpt(whole, offset, 2 * MOST_FIELD_CHARACTERS);
        const end = offset + content.length;
        return json({
          content,
          length: whole.length,
          next_offset: end < whole.length ? end : null,
        });
      },
    }),

    defineTool({
      name: "mark_processed",
      description: "Records that a request has been handled, so that it is no longer pending. " +
        "Files that get_attachment saved from it are deleted.",
      input: { messageId: wireId, note: z.optional(z.string().check(z.maxLength(4000))) },
      annotations: SAVES,
      run({ messageId, note }) {
        if (inbox.recognise(messageId) === "new") requireMessage(inbox, "messageId", messageId);
        inbox.markProcessed(messageId, note);
        savedFiles.removeProcessed();
        return json({ ok: true, message_id: messageId, pending_count: inbox.count() });
      },
    }),

    defineTool({
      name: "get_history",
      description: "The latest requests and replies kept on this machine, oldest first.",
      input: {
        conversationId,
        limit: integer(1, 200, 20),
        before: optional(wireId, "Only entries older than the one with this id or local_id"),
      },
      annotations: READS,
      run({ conversationId, limit, before }) {
        const { page, hasMore } = firstPage(history(agent, conversationId, before), limit);
        const oldest = page.reverse()[0];
        return listPage(page, hasMore ? { before: oldest!.id ?? oldest!.local_id } : undefined);
      },
    }),

    defineTool({
      name: "save_checkpoint",
      description: "Saves where the work on a request stands, for a later session. It replaces " +
        "that request's earlier checkpoint, and does not mark the request processed.",
      input: {
        sourceMessageId: wireId,
        summary: someText.check(z.maxLength(20_000)),
        nextAction: z.string().check(z.maxLength(4000)),
        hostSessionLabel: z.optional(z.string().check(z.maxLength(200))),
        status: z._default(z.enum(["active", "completed"]), "active"),
      },
      annotations: SAVES,
      run({ sourceMessageId: id, hostSessionLabel: label, ...work }) {
        const { topic } = requireMessage(inbox, "sourceMessageId", id);
        return json(shownCheckpoint(inbox.checkpoints.save({ id, topic, label, ...work })));
      },
    }),

    defineTool({
      name: "get_checkpoints",
      description: "Saved work that is still active, newest first.",
      input: { conversationId, includeCompleted: z._default(z.boolean(), false), offset },
      annotations: READS,
      run({ conversationId: topic, includeCompleted, offset }) {
        const saved = inbox.checkpoints.list({ topic, includeCompleted }).slice(offset);
        const { page, hasMore } = firstPage(saved.map(shownCheckpoint));
        return listPage(page, hasMore ? { offset: offset + page.length } : undefined);
      },
    }),
  ];
}
