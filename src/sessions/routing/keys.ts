/**
 * The names by which a session's writes and later events are matched: a thread, a work item, a
 * direct conversation.
 *
 * @module
 */

import { isRecord, tryParse, valueAt } from "../../lib/json.ts";
import { oneLine } from "../../lib/text.ts";
import { type PapayaEvent, textAt } from "../../papaya/events.ts";

type Fields = Record<string, unknown>;

const POSTS = ["post_message", "send_thread_message_to_channel"];
const WRITE = /^(create|patch|update|post|reply|add|send|report)_/;

function keys(...pairs: [prefix: string, id: string | undefined][]): string[] {
  return [
    ...new Set(pairs.flatMap(([prefix, id]) => id ? oneLine(prefix + id, 200).toLowerCase() : [])),
  ];
}

export function eventKeys({ kind, subject, payload }: PapayaEvent): string[] {
  return keys(
    ["", subject],
    ["thread:", textAt(payload, "thread_root_id") ?? textAt(payload, "origin", "thread_root_id")],
    ["work_item:", textAt(payload, "work_item", "id")],
    ["work_item:", textAt(payload, "work_item", "short_id")],
    ["dm:", textAt(payload, "conversation_id")],
    ["dmchannel:", kind === "dm.received" ? textAt(payload, "channel_id") : undefined],
    ["task:", textAt(payload, "machine_task", "id")],
    ["instruction:", textAt(payload, "instruction_id")],
  );
}

export function subjectKeys(subject: string | undefined): string[] {
  return keys(["", subject]);
}

/** Whether a hosted tool may say something in the agent's name. */
export function isWrite(tool: string): boolean {
  return WRITE.test(tool);
}

/** What a successful write touched. `data` is from `dataOf()`. */
export function writeKeys(tool: string, input: Fields, data: Fields): string[] {
  if (!isWrite(tool)) return [];
  const given = (name: string): string | undefined => textAt(input, name) ?? textAt(data, name);
  const only = (applies: boolean, id: string | undefined): typeof id => applies ? id : undefined;
  const posts = POSTS.includes(tool);
  const task = given("task_id") ?? given("machine_task_id") ?? textAt(input, "id");
  const onItem = tool === "create_work_item" || tool === "patch_work_item";
  return keys(
    ["thread:", only(posts, given("parent_id") ?? textAt(data, "id"))],
    ["dmchannel:", only(posts, textAt(input, "channel_id"))],
    ["work_item:", textAt(input, "work_item_id")],
    ["work_item:", textAt(data, "work_item_id")],
    ["work_item:", only(onItem, textAt(data, "id"))],
    ["work_item:", only(onItem || !!given("work_item_id"), textAt(data, "short_id"))],
    ["dm:", only(tool === "reply_in_agent_dm", given("conversation_id"))],
    ["task:", only(tool === "reply_to_machine_task", task)],
  );
}

/** The object in a tool's result, or `undefined` if the result reports a failure. */
export function dataOf(result: Fields): Fields | undefined {
  const value = result.structuredContent ??
    tryParse(textAt(valueAt(result, "content", 0), "text") ?? "");
  const data = isRecord(value) ? value : {};
  const failed = result.isError || data.is_error || data.isError || data.error ||
    data.reserved === false || data.ok === false ||
    [data.status_code, data.status].some((status) => typeof status === "number" && status >= 400);
  return failed ? undefined : data;
}
