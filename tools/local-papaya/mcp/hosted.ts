/** The hosted MCP endpoint: Streamable HTTP on the official SDK. @module */

// @ts-types="@modelcontextprotocol/sdk/server"
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
// @ts-types="@modelcontextprotocol/sdk/server/webStandardStreamableHttp"
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { found, type Json, Refusal } from "../http.ts";
import { renderContext } from "../identity.ts";
import type { Connection } from "../state/directory.ts";
import type { World } from "../state/world.ts";
import { enforceRules } from "./enforcement.ts";
import { builtInTools, type HostedTool, type ToolContext } from "./tools.ts";

export interface ToolCall {
  name: string;
  args: Json;
  connection: Connection;
}

interface Session {
  server: Server;
  transport: Transport;
  connection: Connection;
}

const CONTEXT_URI = "papaya://me/context";

// A server is built per session, or per request without sessions, and a validator is slow to build.
const jsonSchemaValidator = new AjvJsonSchemaValidator();

export class HostedMcp {
  readonly tools = new Map(builtInTools.map((tool) => [tool.name, tool]));
  /** Every `tools/call` that arrived, whatever came of it. */
  readonly calls: ToolCall[] = [];
  readonly sessions = new Map<string, Session>();

  constructor(private readonly world: World) {}

  /** Adds or replaces tools, and tells open sessions that the list changed. */
  addTools(...tools: HostedTool[]): void {
    for (const tool of tools) this.tools.set(tool.name, tool);
    for (const { server } of this.sessions.values()) void server.sendToolListChanged();
  }

  /** Drops every session as a restart would: their ids now get a 404. */
  async forgetSessions(): Promise<void> {
    const forgotten = [...this.sessions.values()];
    this.sessions.clear();
    await Promise.all(forgotten.map(({ server }) => server.close()));
  }

  async handle(request: Request, parsedBody: Json, connection: Connection): Promise<Response> {
    const { mcpSessions, mcpReplies } = this.world.settings;
    const id = request.headers.get("mcp-session-id");
    if (id !== null) {
      const session = this.sessions.get(id);
      const own = session?.connection === connection ? session : undefined;
      return await found(own, "Session").transport.handleRequest(request, { parsedBody });
    }
    if (!mcpSessions && request.method !== "POST") throw new Refusal(405, "Method Not Allowed");

    const server = this.#serverFor(connection);
    const transport: Transport = new Transport({
      enableJsonResponse: mcpReplies === "json",
      sessionIdGenerator: mcpSessions ? () => crypto.randomUUID() : undefined,
      onsessioninitialized: (id) => void this.sessions.set(id, { server, transport, connection }),
      onsessionclosed: (id) => void this.sessions.delete(id),
    });
    await server.connect(transport);
    return await transport.handleRequest(request, { parsedBody });
  }

  #serverFor(connection: Connection): Server {
    const server = new Server({ name: "papaya", version: "1.0.0" }, {
      capabilities: { tools: { listChanged: true }, resources: {}, prompts: {}, logging: {} },
      instructions: renderContext(connection.agent),
      jsonSchemaValidator,
    });
    server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
      tools: [...this.tools.values()].map(({ name, description, inputSchema }) => ({
        name,
        description,
        inputSchema: inputSchema ?? { type: "object" },
      })),
    }));
    server.setRequestHandler(
      mcp.CallToolRequestSchema,
      ({ params }, extra) =>
        this.#call(params.name, params.arguments ?? {}, { world: this.world, connection, extra }),
    );
    server.setRequestHandler(mcp.ListResourcesRequestSchema, () => ({
      resources: [{ uri: CONTEXT_URI, name: "context", mimeType: "text/markdown" }],
    }));
    server.setRequestHandler(mcp.ReadResourceRequestSchema, ({ params: { uri } }) => {
      if (uri !== CONTEXT_URI) throw new mcp.McpError(-32002, `Unknown resource: ${uri}`);
      return { contents: [{ uri, text: renderContext(connection.agent) }] };
    });
    server.setRequestHandler(mcp.ListResourceTemplatesRequestSchema, () => ({
      resourceTemplates: [],
    }));
    server.setRequestHandler(mcp.ListPromptsRequestSchema, () => ({ prompts: [] }));
    return server;
  }

  async #call(name: string, args: Json, context: ToolContext): Promise<mcp.CallToolResult> {
    if (this.world.settings.record) this.calls.push({ name, args, connection: context.connection });
    try {
      enforceRules(context.connection, name, args);
      return toResult(await found(this.tools.get(name), `Tool ${name}`).run(args, context));
    } catch (error) {
      return { ...toResult((error as Error).message), isError: true };
    }
  }
}

function toResult(value: Json): mcp.CallToolResult {
  if (Array.isArray(value?.content)) return value;
  if (typeof value === "string") return { content: [{ type: "text", text: value }] };
  const text = JSON.stringify(value ?? null);
  const structuredContent = text.startsWith("{") ? value : undefined;
  return { content: [{ type: "text", text }], structuredContent };
}
