/** Channels and connected services, as the subset MCP servers reach them. @module */

import { found, requiredText } from "../http.ts";
import { asAgent, asAnyone, type Call, type Routes } from "./route.ts";

const MESSAGES = "/workspaces/:workspace/channels/:channel/messages";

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

  [`POST ${MESSAGES}`]: asAgent((call, { agent }) =>
    call.world.content.post(call.world.content.messages, {
      channel_id: channelId(call),
      content: requiredText(call.body, "content"),
      parent_id: call.body.parent_id ?? null,
      author: agent.handle,
    })
  ),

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
