/**
 * The tools. Each answers with JSON, or with an error that says what to do next.
 *
 * @module
 */

// @ts-types="@modelcontextprotocol/sdk/server/mcp"
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import type { Agent } from "../agent.ts";
import { prepareWidget, WIDGET_KINDS } from "../content.ts";
import { rejected } from "../refusal.ts";
import { explain } from "../reports.ts";
import type { TargetRequest } from "../targets.ts";

const MOST_CHARACTERS = 1_000_000;

const id = z.string().min(1).max(1024);
const conversationId = id.optional().describe("Only this conversation");
const target = {
  sourceMessageId: id.optional().describe("The id of the request being answered. Prefer this."),
  conversationId: id.optional().describe("Needed only without sourceMessageId"),
  to: id.optional().describe("A user id or group:<conversation id>; only without sourceMessageId"),
};

interface Tool<Shape extends z.ZodRawShape> {
  description: string;
  input: Shape;
  effect: "reads" | "saves" | "sends";
  run(input: z.infer<z.ZodObject<Shape>>, signal: AbortSignal): unknown;
}

export function addTools(server: McpServer, agent: Agent, stopping: AbortSignal): void {
  const { mailbox, targets, sender, connection, reports } = agent;

  function add<Shape extends z.ZodRawShape>(name: string, tool: Tool<Shape>): void {
    const annotations = {
      readOnlyHint: tool.effect === "reads",
      destructiveHint: false,
      idempotentHint: tool.effect !== "sends",
      openWorldHint: tool.effect === "sends",
    };
    // Strict, since a misspelt sourceMessageId that was ignored could send a reply elsewhere.
    const inputSchema: z.ZodType = z.strictObject(tool.input);
    server.registerTool(
      name,
      { description: tool.description, inputSchema, annotations },
      async (input, { signal }): Promise<CallToolResult> => {
        try {
          const result = await tool.run(input as never, AbortSignal.any([signal, stopping]));
          return { content: [{ type: "text", text: JSON.stringify(result) }] };
        } catch (error) {
          return { content: [{ type: "text", text: explain(error) }], isError: true };
        }
      },
    );
  }

  async function send(request: TargetRequest, text: string, signal: AbortSignal): Promise<object> {
    if (text.length > MOST_CHARACTERS) {
      throw rejected(`It is longer than ${MOST_CHARACTERS} characters.`, "Send it in parts.");
    }
    const reply = await sender.send(targets.resolve(request), text, signal);
    const { local_id, conversation_id, to, delivery_status } = reply;
    if (delivery_status === "submitted") {
      return { ok: true, local_id, conversation_id, to, delivery_status };
    }
    throw rejected(
      `The connection failed during the send, so the delivery of ${local_id} is unknown.`,
      "Find out whether it arrived before you repeat anything that matters.",
    );
  }

  add("get_status", {
    description: "The relay's state, the number of pending requests, sends whose outcome is " +
      "uncertain, refused frames, identity changes, and this agent's verification code.",
    input: {},
    effect: "reads",
    run: () => ({
      connection: connection.state,
      last_error: connection.isOpen ? undefined : reports.lastError,
      pending_count: mailbox.pendingCount,
      cursor: mailbox.cursor(),
      host_action: "Call wait_for_messages without a cursor. This server cannot wake its host.",
      uncertain_sends: mailbox.uncertainSends(),
      e2ee: agent.identity !== undefined,
      verification_code: agent.identity?.verificationCode ?? null,
      new_identity: agent.identity?.isNew ?? false,
      identity_changes: reports.identityChanges(),
      refused_count: reports.refusedCount,
      refused_frames: reports.refusedFrames(),
    }),
  });

  add("wait_for_messages", {
    description: "Returns pending requests, oldest first, or waits for one. They stay pending, " +
      "and are returned again, until mark_processed.",
    input: {
      conversationId,
      afterCursor: id.optional().describe(
        "Skips earlier requests, even unfinished ones. Only for paging; omit it when resuming.",
      ),
      limit: z.int().min(1).max(50).default(20),
      timeoutMs: z.int().min(0).max(30_000).default(25_000),
    },
    effect: "reads",
    run: async (input, signal) => ({
      ...await mailbox.wait(input, signal),
      connection: connection.state,
      refused_count: reports.refusedCount || undefined,
    }),
  });

  add("send_message", {
    description: 'Sends a reply. "submitted" means that it left this server, not that it was ' +
      "read. It does not mark the request processed.",
    input: {
      text: z.string().min(1),
      ...target,
      replyToMessageId: id.optional().describe("The message to quote; by default the source"),
    },
    effect: "sends",
    run: (input, signal) => send(input, input.text, signal),
  });

  add("send_widget", {
    description: "Sends a widget.standard v1 widget. Its answer arrives as a message whose " +
      "widget_response.ref is the widget_id.",
    input: {
      widgetJson: z.union([z.string(), z.record(z.string(), z.unknown())]).describe(
        `{kind, spec: {title, body?, …}, id?, expires_at?, response_mode?}. kind is one of ` +
          `${WIDGET_KINDS.join(", ")}. A choice's spec has options: [{id, label}], and a form's ` +
          `has fields: [{name, label, type, required?}]. To change a widget already sent, give ` +
          `{type: "widget.update", ref, patch: {spec}}.`,
      ),
      ...target,
    },
    effect: "sends",
    async run(input, signal) {
      const widget = prepareWidget(input.widgetJson);
      const sent = await send(input, JSON.stringify(widget), signal);
      return { ...sent, widget_id: widget.id, kind: widget.kind };
    },
  });

  add("mark_processed", {
    description: "Records that a request has been handled, so that it is no longer pending.",
    input: { messageId: id, note: z.string().max(4000).optional() },
    effect: "saves",
    run: ({ messageId, note }) => mailbox.markProcessed(messageId, note),
  });

  add("get_history", {
    description: "The latest requests and replies kept on this machine, oldest first.",
    input: { conversationId, limit: z.int().min(1).max(200).default(20) },
    effect: "reads",
    run: ({ conversationId, limit }) => mailbox.history(conversationId, limit),
  });

  add("save_checkpoint", {
    description: "Saves where the work on a request stands, for a later session. It replaces " +
      "that request's earlier checkpoint, and does not mark the request processed.",
    input: {
      sourceMessageId: id,
      summary: z.string().min(1).max(20_000),
      nextAction: z.string().max(4000),
      hostSessionLabel: z.string().max(200).optional(),
      status: z.enum(["active", "completed"]).default("active"),
    },
    effect: "saves",
    run: (input) => mailbox.saveCheckpoint(input),
  });

  add("get_checkpoints", {
    description: "Saved work that is still active, newest first.",
    input: { conversationId, includeCompleted: z.boolean().default(false) },
    effect: "reads",
    run: (input) => mailbox.checkpoints(input.conversationId, input.includeCompleted),
  });
}
