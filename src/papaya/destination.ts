/**
 * Where an answer to an event belongs.
 *
 * Only ids are taken from a payload, never a path, so an event cannot aim a post at another route.
 *
 * @module
 */

import { type PapayaEvent, textAt, workItemIdOf } from "./events.ts";

export type Destination =
  | { to: "work_item"; itemId: string }
  /** With no parent, it is the channel itself: a direct conversation. */
  | { to: "thread"; channelId: string; parentId?: string }
  | { to: "dm"; conversationId: string }
  /** An outside service, which only milestones reach. */
  | { to: "task"; taskId: string };

/** `undefined` if there is nowhere to answer, as for a proposal. */
export function destinationOf(event: PapayaEvent): Destination | undefined {
  const { payload } = event;
  const [type, id] = event.subject?.split(/:(.*)/) ?? [];
  const inPath = (folder: string): string | undefined =>
    new RegExp(`/${folder}/([\\w-]+)/\\w+$`).exec(textAt(payload, "reply", "path") ?? "")?.[1];
  const thread = (channelId?: string, parentId?: string): Destination | undefined =>
    channelId ? { to: "thread", channelId, parentId } : undefined;
  const dm = (conversationId?: string): Destination | undefined =>
    conversationId ? { to: "dm", conversationId } : undefined;

  if (type === "instruction") {
    const kind = textAt(payload, "reply", "kind");
    if (kind === "thread_reply") {
      return thread(inPath("channels"), textAt(payload, "reply", "parent_id"));
    }
    if (kind === "agent_dm_reply") {
      return dm(textAt(payload, "reply", "conversation_id") ?? inPath("dm-conversations"));
    }
    const taskId = textAt(payload, "machine_task", "id") ?? inPath("machine-tasks");
    return taskId ? { to: "task", taskId } : undefined;
  }
  const [channelId, rootId] = [textAt(payload, "channel_id"), textAt(payload, "thread_root_id")];
  if (type === "thread") return thread(channelId, rootId ?? id);
  if (type === "dm") return dm(textAt(payload, "conversation_id")) ?? thread(channelId, rootId);
  const itemId = workItemIdOf(event);
  return itemId ? { to: "work_item", itemId } : undefined;
}

/** The hosted tool call that would post `content` there, which is what an agent's rules speak of. */
export function asToolCall(
  destination: Destination,
  content: string,
): { name: string; input: Record<string, unknown> } {
  switch (destination.to) {
    case "work_item":
      return {
        name: "create_work_item_comment",
        input: { work_item_id: destination.itemId, content },
      };
    case "thread": {
      const { channelId: channel_id, parentId: parent_id = null } = destination;
      return { name: "post_message", input: { channel_id, parent_id, content } };
    }
    case "dm":
      return {
        name: "reply_in_agent_dm",
        input: { conversation_id: destination.conversationId, content },
      };
    case "task":
      return { name: "reply_to_machine_task", input: { task_id: destination.taskId, content } };
  }
}
