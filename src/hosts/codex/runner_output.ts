/**
 * Reads the output of `codex exec --json`.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText } from "../../lib/schema.ts";
import { calling, running, saying, touching, warning } from "../runner/progress.ts";
import type { HostNews } from "../runner/session.ts";

const Event = z.object({
  type: maybeText,
  thread_id: maybeText,
  error: lenient(z.object({ message: maybeText })),
  item: lenient(z.object({
    type: maybeText,
    text: maybeText,
    message: maybeText,
    command: maybeText,
    tool: maybeText,
    changes: lenient(z.array(z.object({ path: z.string() }))),
  })),
});

/** Codex reports a failure only in words. */
const UNAVAILABLE =
  /usage limit|quota|status:? (40[1-4]|429|5\d\d)|high demand|log ?in|sign in|environment variable|error sending request|connection failed/i;

export function readCodexEvent(raw: Record<string, unknown>): HostNews[] {
  const { type, thread_id, error, item } = Event.parse(raw);
  switch (item ? `${type} ${item.type}` : type) {
    case "thread.started":
      return [{ conversation: thread_id }];
    case "item.started command_execution":
      return [running((item?.command ?? "").replace(/^\S*sh -l?c (['"]?)(.*)\1$/s, "$2"))];
    case "item.started mcp_tool_call":
      return [calling(item?.tool ?? "a tool")];
    case "item.completed file_change":
      return item?.changes?.map(({ path }) => touching("Editing", path)) ?? [];
    case "item.completed agent_message":
      return [saying(item?.text ?? "")];
    case "item.completed error":
      return [warning(item?.message ?? "")];
    case "turn.completed":
      return [{ ending: {} }];
    case "turn.failed": {
      const message = error?.message ?? "";
      return [{ ending: { error: message, unavailable: UNAVAILABLE.test(message) } }];
    }
    default:
      return [];
  }
}
