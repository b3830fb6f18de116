/**
 * The smaller servers' own tools, written once for a pinned agent and for several.
 *
 * @module
 */

import * as z from "zod/mini";
import { readAgents } from "../../agent/connection.ts";
import { someText } from "../../lib/schema.ts";
import { defineTool, described, READ_ONLY } from "../../lib/tool.ts";
import type { WorkspaceApi } from "../../papaya/workspace_api.ts";
import { type Actors, byRef, identityOf, withRole, workspaceApiOf } from "./actor.ts";
import { resultOf, type SubsetTool } from "./result.ts";

type Shape = z.core.$ZodShape;

interface ChannelTool<S extends Shape = Shape> {
  name: string;
  description: string;
  input: S;
  writes?: true;
  /** Returns what goes beside `acting_as`. */
  run(api: WorkspaceApi, args: z.output<z.ZodMiniObject<S>>): Promise<Record<string, unknown>>;
}

const PREFIX = "papaya_";
const outputSchema = { type: "object", additionalProperties: true } as const;
const text = (description: string): z.ZodMiniString<string> => described(someText, description);
const optionalText = (description: string): z.ZodMiniDefault<z.ZodMiniNullable<z.ZodMiniString>> =>
  z._default(z.nullable(described(z.string(), description)), null);
const define = <S extends Shape>(tool: ChannelTool<S>): ChannelTool => tool as ChannelTool;

const channel_id = text("A channel's id, from papaya_list_channels.");

const CHANNEL_TOOLS: readonly ChannelTool[] = [
  define({
    name: "whoami",
    description: "Say which Papaya agent and connection you act as.",
    input: {},
    run: async (api) => ({ identity: await api.me() }),
  }),
  define({
    name: "list_channels",
    description: "List the channels that the agent can see.",
    input: {},
    run: async (api) => ({ channels: await api.channels() }),
  }),
  define({
    name: "read_channel_messages",
    description: "Read a channel's messages, or one thread's.",
    input: {
      channel_id,
      limit: z._default(z.int().check(z.minimum(1)), 50),
      before: optionalText("Only messages before the one with this id."),
      parent_id: optionalText("Only replies to the message with this id."),
    },
    run: async (api, { channel_id, limit, before, parent_id }) => ({
      messages: await api.messages(channel_id, {
        limit,
        before_id: before || undefined,
        parent_id: parent_id || undefined,
      }),
    }),
  }),
  define({
    name: "post_message",
    description: "Post in a channel as the agent, or reply in a thread.",
    writes: true,
    input: {
      channel_id,
      content: text("The message."),
      parent_id: optionalText("The id of the message to reply to."),
    },
    run: async (api, { channel_id, content, parent_id }) => ({
      message: await api.post(channel_id, { content, parent_id: parent_id || undefined }),
    }),
  }),
];

/** Without a `pinned` agent, each call names one. */
export function channelTools(actors: Actors, pinned?: string): SubsetTool[] {
  const choice: Shape = pinned
    ? {}
    : { agent_ref: text("Who to act as, from papaya_list_agents.") };
  return CHANNEL_TOOLS.map((tool) =>
    defineTool({
      name: PREFIX + tool.name,
      description: tool.description,
      input: { ...choice, ...tool.input },
      outputSchema,
      annotations: { readOnlyHint: !tool.writes },
      async run(args, signal, { agent_ref, ...input }) {
        // Rules are written for the hosted tools, whose names have no prefix.
        const names = [tool.name, PREFIX + tool.name];
        const connection = await actors.permitted(pinned ?? String(agent_ref), names, input);
        const answer = await tool.run(workspaceApiOf(connection, { signal }), args);
        return resultOf({ acting_as: identityOf(connection.agent), ...answer });
      },
    })
  );
}

export function listAgentsTool(home: string): SubsetTool {
  return defineTool({
    name: `${PREFIX}list_agents`,
    description: "List the Papaya agents that you can act as, with each one's agent_ref.",
    input: {},
    outputSchema,
    annotations: READ_ONLY,
    run: () => resultOf({ agents: byRef(readAgents(home).agents).map(withRole) }),
  });
}
