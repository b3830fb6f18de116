/** Channels, direct messages and connected services. @module */

import * as z from "zod/mini";
import { checked, found, textUpTo } from "../http.ts";
import { asAgent, asAnyone, type Call, ME, recent, type Routes } from "./route.ts";

const MESSAGES = "/workspaces/:workspace/channels/:channel/messages";

const ownerMessage = z.strictObject({
  body: textUpTo(4000),
  kind: z.enum(["notice", "question"]),
  dedupe_key: z.optional(textUpTo(128)),
});

function replyKind({ world }: Call): z.ZodMiniOptional<z.ZodMiniType<string>> {
  return z.optional(world.settings.oldServer ? z.never() : z.enum(["progress", "final"]));
}

function channelId({ world, params }: Call): string {
  return found(world.content.channels.find(({ id }) => id === params.channel), "Channel").id;
}

export const contentRoutes: Routes = {
  "GET /workspaces/:workspace/channels": asAgent(({ world }) => world.content.channels),

  [`GET ${MESSAGES}`]: asAgent((call) => {
    const { limit = 50, before_id, parent_id = null } = Object.fromEntries(call.url.searchParams);
    const channel = channelId(call);
    const { messages } = call.world.content;
    const end = before_id ? messages.findIndex(({ id }) => id === before_id) : messages.length;
    return messages.slice(0, Math.max(end, 0))
      .filter((each) => each.channel_id === channel && each.parent_id === parent_id)
      .slice(-Number(limit));
  }),

  [`POST ${MESSAGES}`]: asAgent((call, connection) => {
    const channel_id = channelId(call);
    const fields = { content: textUpTo(Infinity), parent_id: z.nullish(z.string()) };
    const message = checked(z.strictObject({ ...fields, kind: replyKind(call) }), call.body);
    return call.world.content.postInChannel(connection, {
      channel_id,
      parent_id: null,
      ...message,
    });
  }),

  [`POST ${ME}/dm-conversations/:id/replies`]: asAgent((call, connection) => {
    const schema = z.strictObject({ text: textUpTo(Infinity), kind: replyKind(call) });
    const { text, kind } = checked(schema, call.body);
    const draft = { conversation_id: call.params.id, content: text, kind };
    return { turn_id: call.world.content.replyInDm(connection, draft).id };
  }),

  [`POST ${ME}/owner-dm/messages`]: recent(asAgent(({ world, body }, connection) => ({
    replayed: !world.content.tellOwner(connection, checked(ownerMessage, body)),
  }))),

  "GET /workspaces/:workspace/mcp/tools": asAnyone(({ world }) =>
    [...Map.groupBy(world.content.serviceTools, ({ provider }) => provider).values()].map((
      tools,
    ) => ({
      connected: tools.every(({ connected = true }) => connected),
      tools: tools.map((tool) => ({
        provider: tool.provider,
        name: tool.name,
        prefixed_name: `${tool.provider}__${tool.name}`,
        description: tool.description ?? `Runs ${tool.name}.`,
        input_schema: tool.inputSchema ?? { type: "object", properties: {} },
        output_schema: tool.outputSchema ?? null,
      })),
    }))
  ),

  "POST /workspaces/:workspace/mcp/tools/:provider/:name/call": asAnyone(async (call) => {
    const tool = call.world.content.serviceTools
      .find(({ provider, name }) => provider === call.params.provider && name === call.params.name);
    return { result: await found(tool, "Tool").run(call.body?.args ?? {}) };
  }),
};
