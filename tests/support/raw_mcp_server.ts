/** A hosted MCP endpoint whose every byte a test chooses, behind a machine connected to it. */

import { writeConnectedHome } from "../../tools/connected.ts";
import { Papaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";

export const json = (text: string, init = {}) =>
  new Response(text, { headers: { "content-type": "application/json" }, ...init });

export const events = (body) =>
  new Response(body, { headers: { "content-type": "text/event-stream" } });

/** `answer` gets `{ method, text, message, headers }` for all but the handshake. */
export function rawMcpServer(answer) {
  const papaya = new Papaya({});
  const seen = [];
  const sockets = new Set();
  const handle = async (request, info) => {
    if (!request.url.endsWith("/mcp/")) return await papaya.handle(request);
    const { method, headers } = request;
    const text = await request.text();
    const message = text ? JSON.parse(text) : {};
    seen.push({ method, text, message, headers });
    if (message.method === "initialize") {
      const result = { protocolVersion: "2025-11-25", capabilities: {}, serverInfo: {} };
      return Response.json({ jsonrpc: "2.0", id: message.id, result }, {
        headers: { "mcp-session-id": crypto.randomUUID() },
      });
    }
    if (message.method === "tools/call") sockets.add(info.remoteAddr.port);
    return await answer(seen.at(-1)) ?? new Response(null, { status: text ? 202 : 405 });
  };
  let stopping, server;
  const listen = (port) => {
    stopping = new AbortController();
    const options = { hostname: "127.0.0.1", port, signal: stopping.signal, onListen() {} };
    server = Deno.serve(options, handle);
    return server.addr.port;
  };
  const port = listen(0);
  const url = `http://127.0.0.1:${port}`;
  const machine = new Machine({ PAPAYA_API_URL: url });
  writeConnectedHome(machine.home, { url }, papaya.connect());
  const stop = () => (stopping.abort(), server.finished);
  return {
    machine,
    seen,
    sockets,
    calls: () => seen.filter(({ message }) => message.method === "tools/call"),
    stop,
    start: () => listen(port),
    async [Symbol.asyncDispose]() {
      await machine[Symbol.asyncDispose]();
      await stop();
    },
  };
}
