/** The hosted MCP endpoint as a person's token sees it: each tool names its workspace. @module */

// @ts-types="@modelcontextprotocol/sdk/server"
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
// @ts-types="@modelcontextprotocol/sdk/server/webStandardStreamableHttp"
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import { type Json, Refusal } from "../http.ts";
import type { World } from "../state/world.ts";

/** What the real tools return is unknown, so these say how they were called. */
const tools = ["get_work_digest", "post_message"].map((name) => ({
  name,
  description: `${name}, as yourself.`,
  inputSchema: {
    type: "object",
    properties: { workspace_id: { type: "string" }, content: { type: "string" } },
    required: ["workspace_id"],
  },
}));

export async function servePerson(
  request: Request,
  parsedBody: Json,
  world: World,
): Promise<Response> {
  if (request.method !== "POST") throw new Refusal(405, "Method Not Allowed");
  const server = new Server({ name: "papaya", version: "1.0.0" }, { capabilities: { tools: {} } });
  server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(mcp.CallToolRequestSchema, ({ params }) => ({
    content: [{ type: "text", text: JSON.stringify({ tool: params.name, ...params.arguments }) }],
    isError: !world.directory.workspaces.some(({ id }) => id === params.arguments?.workspace_id),
  }));
  const transport = new Transport({ enableJsonResponse: true });
  await server.connect(transport);
  return await transport.handleRequest(request, { parsedBody });
}
