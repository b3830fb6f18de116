import { deepStrictEqual, ok } from "node:assert";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { WebStandardStreamableHTTPServerTransport as HttpTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { writeConnectedHome } from "../../tools/connected.ts";
import { Papaya } from "../../tools/local-papaya/mod.ts";
import { EXECUTABLE, Machine } from "../../tools/machine.ts";
import { mcpConformance } from "../../tools/peers/mod.ts";
import { conformanceServer } from "../support/conformance_server.ts";

/** It checks how an HTTP server guards its port. The pass-through has none. */
const NOT_FOR_STDIO = ["dns-rebinding-protection"];

/** Serves each new MCP session by `attach`, and every other route as Papaya would. */
function overHttp(papaya, attach) {
  const sessions = new Map();
  const stopping = new AbortController();
  const options = { hostname: "127.0.0.1", port: 0, signal: stopping.signal, onListen() {} };
  const server = Deno.serve(options, async (request) => {
    if (!request.url.endsWith("/mcp/")) return await papaya.handle(request);
    let transport = sessions.get(request.headers.get("mcp-session-id"));
    if (!transport) {
      transport = new HttpTransport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (id) => void sessions.set(id, transport),
      });
      await attach(transport);
    }
    return await transport.handleRequest(request);
  });
  return {
    url: `http://127.0.0.1:${server.addr.port}`,
    async [Symbol.asyncDispose]() {
      await Promise.all(Array.from(sessions.values(), (transport) => transport.close()));
      stopping.abort();
      await server.finished;
    },
  };
}

/** The suite speaks only HTTP, so each of its sessions is piped into a pass-through of its own. */
async function pipeToPassthrough(machine, front, started) {
  const args = ["mcp", "passthrough"];
  const back = new StdioClientTransport({
    command: EXECUTABLE,
    args,
    env: machine.environment(),
    cwd: machine.work,
  });
  const pending = new Set();
  front.onmessage = (message) => {
    if (message.method && "id" in message) pending.add(message.id);
    back.send(message);
  };
  back.onmessage = (message) => {
    if (!message.method) pending.delete(message.id);
    front.send(message, { relatedRequestId: [...pending].at(-1) }).catch(() => {});
  };
  started.defer(() => back.close());
  await back.start();
}

/** Each scenario's count of passed and failed checks. */
async function results(machine, { url }) {
  const suite = Deno.realPathSync(await mcpConformance());
  const deno = ["run", "-A", "--no-config", "--no-lock", "--node-modules-dir=manual", suite];
  const { stdout, stderr } = await machine.run(
    [...deno, "server", "--suite", "all", "--url", `${url}/api/v1/mcp/`],
    { program: Deno.execPath() },
  );
  const rows = Array.from(stdout.matchAll(/^[✓✗] ([\w-]+): (\d+) passed, (\d+) failed/gm))
    .filter(([, name]) => !NOT_FOR_STDIO.includes(name));
  ok(rows.length >= 30, stdout + stderr);
  return Object.fromEntries(
    rows.map(([, name, passed, failed]) => [name, { passed: +passed, failed: +failed }]),
  );
}

Deno.test("every conformance scenario that a server passes directly passes through the relay", async () => {
  const papaya = new Papaya({});
  await using reference = overHttp(papaya, (transport) => conformanceServer().connect(transport));
  await using machine = new Machine({ PAPAYA_API_URL: reference.url });
  writeConnectedHome(machine.home, reference, papaya.connect());
  await using started = new AsyncDisposableStack();
  await using relayed = overHttp(papaya, (front) => pipeToPassthrough(machine, front, started));

  const direct = await results(machine, reference);
  deepStrictEqual(Object.entries(direct).filter(([, { failed }]) => failed), []);
  deepStrictEqual(await results(machine, relayed), direct);
});
