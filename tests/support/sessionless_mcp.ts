import { createMcpHandler, Server } from "@modelcontextprotocol/server";

/**
 * Makes a stand-in serve its tools with MCP 2026-07-28, on the official SDK. `legacy` is the SDK's
 * option: `reject` refuses the earlier revisions, and `stateless` serves them too.
 */
export function serveSessionless(papaya, legacy = "reject") {
  const { tools, calls } = papaya.mcp;
  let connection;
  const handler = createMcpHandler(() => {
    const server = new Server({ name: "papaya", version: "2.0.0" }, {
      capabilities: { tools: { listChanged: true } },
      instructions: "Served without sessions.",
    });
    server.setRequestHandler("tools/list", () => ({
      tools: Array.from(tools.values(), ({ name, description, inputSchema }) => (
        { name, description, inputSchema: inputSchema ?? { type: "object" } }
      )),
    }));
    server.setRequestHandler("tools/call", async ({ params }, extra) => {
      const { name, arguments: args = {} } = params;
      calls.push({ name, args, connection });
      const value = await tools.get(name).run(args, { world: papaya, connection, extra });
      if (value?.resultType) return value;
      const text = typeof value === "string" ? value : JSON.stringify(value);
      return { content: [{ type: "text", text }] };
    });
    return server;
  }, { legacy });
  papaya.mcp.handle = (request, parsedBody, caller) => {
    connection = caller;
    return handler.fetch(request, { parsedBody });
  };
  return handler;
}
