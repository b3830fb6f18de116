/** The hosted server's own tools. @module */

// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import type { ServerNotification, ServerRequest } from "@modelcontextprotocol/sdk/types.js";
import { type Json, requiredText } from "../http.ts";
import { renderContext, whoami } from "../identity.ts";
import type { Connection } from "../state/directory.ts";
import type { World } from "../state/world.ts";

export interface ToolContext {
  world: World;
  connection: Connection;
  /** The SDK's handle on the call: its abort signal, progress, and requests to the client. */
  extra: RequestHandlerExtra<ServerRequest, ServerNotification>;
}

export interface HostedTool {
  name: string;
  description?: string;
  inputSchema?: Json;
  /**
   * An object whose `content` is an array is the MCP result itself. A string is sent as text, and
   * anything else as JSON text with structured content. Throwing makes a tool error.
   */
  run(args: Json, context: ToolContext): unknown;
}

/** A tool whose arguments are all strings. A trailing `?` makes one optional. */
function tool(
  name: string,
  description: string,
  fields: string[],
  run: HostedTool["run"],
): HostedTool {
  const required = fields.filter((field) => !field.endsWith("?"));
  const properties = fields.map((field) => [field.replace("?", ""), { type: "string" }]);
  return {
    name,
    description,
    inputSchema: { type: "object", properties: Object.fromEntries(properties), required },
    run(args, context) {
      for (const field of required) requiredText(args, field);
      return run(args, context);
    },
  };
}

export const builtInTools: HostedTool[] = [
  tool("whoami", "Say who this connection acts as.", [], (_, { connection }) => whoami(connection)),
  tool(
    "get_my_agent_context",
    "Read the agent's persona, rules and memories.",
    [],
    (_, { connection }) => renderContext(connection.agent),
  ),
  tool(
    "post_message",
    "Post in a channel, or in a thread when parent_id is given.",
    ["content", "channel_id?", "parent_id?"],
    (args, { world, connection }) =>
      world.content.postInChannel(connection, { channel_id: "general", parent_id: null, ...args }),
  ),
  tool(
    "create_work_item_comment",
    "Comment on a work item.",
    ["work_item_id", "content"],
    (args, { world, connection }) => world.items.commentAs(connection, args),
  ),
  tool(
    "patch_work_item",
    "Change a work item's status or owner.",
    ["work_item_id", "status?", "owner_id?"],
    ({ work_item_id, status, owner_id }, { world: { items }, connection }) => {
      const item = items.visibleTo(connection, work_item_id);
      if (owner_id) item.record.owner_id = owner_id;
      return items.setStatus(item, status ?? item.record.status, connection);
    },
  ),
  tool(
    "reply_in_agent_dm",
    "Answer a direct message.",
    ["conversation_id", "content"],
    (args, { world, connection }) => world.content.replyInDm(connection, args),
  ),
  tool(
    "reply_to_machine_task",
    "Report a milestone where the work was asked for.",
    ["task_id", "content", "milestone?"],
    ({ task_id, content, milestone = "done" }, { world, connection }) =>
      world.tasks.reply(connection, task_id, { text: content, milestone }),
  ),
  tool(
    "reserve_subject",
    "Take or extend the lease on a subject.",
    ["subject", "session_id"],
    ({ subject, session_id }, { world, connection }) => ({
      reserved: true,
      reservation: world.leases.reserve(connection, subject, session_id),
    }),
  ),
  tool(
    "release_subject",
    "Give up the lease on a subject.",
    ["subject", "session_id"],
    ({ subject, session_id, declined }, { world, connection }) => ({
      released: world.leases.release(connection, subject, session_id, { declined }),
    }),
  ),
  tool(
    "hand_back_subject",
    "Give up this machine's hold on a work item.",
    ["subject", "session_id?"],
    ({ subject }, { world, connection }) => world.leases.handBack(connection, subject),
  ),
  tool(
    "save_agent_memory",
    "Remember something from now on.",
    ["content"],
    ({ content }, { connection }) => ({ memories: connection.agent.memories.push(content) }),
  ),
  tool(
    "propose_memory",
    "Suggest something for the workspace to remember.",
    ["content"],
    ({ content }) => ({ id: crypto.randomUUID(), status: "proposed", content }),
  ),
];
