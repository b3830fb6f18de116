import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { EXECUTABLE, type Machine } from "../../tools/machine.ts";

/** The MCP SDK's own client, which checks what it is sent, on a server that it starts. */
export async function sdkClient(machine: Machine, args: string[], command = EXECUTABLE) {
  const client = new Client({ name: "test-host", version: "1" });
  await client.connect(
    new StdioClientTransport({ ...machine.server(command, args), stderr: "ignore" }),
  );
  return {
    tools: async () => (await client.listTools()).tools,
    toolNames: async () => (await client.listTools()).tools.map(({ name }) => name),
    call: (name: string, input = {}) => client.callTool({ name, arguments: input }),
    [Symbol.asyncDispose]: () => client.close(),
  };
}
