/**
 * A hosted MCP endpoint with no SDK in it, so that the relays in front of it are the bottleneck.
 * It prints its address and a connection, and answers Papaya's other routes as the stand-in does.
 *
 * @module
 */

import type { Json } from "../local-papaya/http.ts";
import { Papaya } from "../local-papaya/mod.ts";

const RESULTS: Record<string, (params: Json) => Json> = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "quick", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "get_bytes", inputSchema: { type: "object" } }] }),
  "tools/call": (params) => ({
    content: [{ type: "text", text: "x".repeat(params.arguments.bytes) }],
  }),
};

const papaya = new Papaya({ record: false });
// A copy, so that the rules below are not printed with it.
const connection = structuredClone(papaya.connect());
papaya.agent.context.rules = Array.from({ length: Number(Deno.args[0]) }, (_, n) => ({
  id: `r${n}`,
  text: "Leave it alone.",
  enforce: { deny_tool: `delete_${n}_*` },
}));

const { addr } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  if (!request.url.endsWith("/mcp/")) return await papaya.handle(request);
  if (request.method !== "POST") return new Response(null, { status: 405 });
  const { id, method, params } = await request.json();
  if (id === undefined) return new Response(null, { status: 202 });
  const result = RESULTS[method]?.(params);
  const error = result ? undefined : { code: -32601, message: "Method not found" };
  return Response.json({ jsonrpc: "2.0", id, result, error });
});
console.log(JSON.stringify({ url: `http://127.0.0.1:${addr.port}`, connection }));
