/**
 * Serves a list of our own tools over stdio, on the MCP SDK.
 *
 * @module
 */

import { stdin } from "node:process";
// @ts-types="@modelcontextprotocol/sdk/server"
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
// @ts-types="@modelcontextprotocol/sdk/server/stdio"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { readConfig } from "../home/config.ts";
import { homeOf } from "../home/home.ts";
import type { Harness } from "../hosts/registry.ts";
import { isUserError, messageWithHint, UserError } from "../lib/errors.ts";
import { VERSION } from "../lib/self.ts";
import { defineTool, READ_ONLY } from "../lib/tool.ts";
import type { World } from "../lib/world.ts";
import { sessionAccess } from "../signin/user_session.ts";
import { HOOK_TOOL } from "./relay/extension.ts";
import { personTools } from "./tools/person_tools.ts";
import { resultOf, type SubsetTool } from "./tools/result.ts";

export { channelTools, listAgentsTool } from "./tools/channel_tools.ts";
export { personTools };

/** What `mcp passthrough` is in a host that `connect --me` set up. */
export function servePerson(world: World, harness: Harness): Promise<void> {
  const workspace_id = readConfig(homeOf(world)).connect_by_harness?.[harness]?.workspace_id ?? "";
  const session = defineTool({
    name: "papaya_session",
    description: "Says who this session acts as in Papaya.",
    input: {},
    annotations: READ_ONLY,
    run: () => resultOf({ connected_as: "person", workspace_id, harness, cwd: world.cwd }),
  });
  // A missing session must fail the start, not the first list.
  sessionAccess(world);
  return serveTools(
    personTools(world, workspace_id, "all").then((tools) => [...tools, session]),
    false,
  );
}

/**
 * Resolves when the host closes our input. The handshake does not wait for `tools`, and of two
 * tools with one name the later is served.
 */
export async function serveTools(tools: Promise<SubsetTool[]>, readOnly: boolean): Promise<void> {
  const offered = tools.then((all) =>
    new Map(
      all.filter((tool) => !readOnly || tool.listing().annotations.readOnlyHint)
        .map((tool) => [tool.name, tool]),
    )
  );
  const server = new Server({ name: "papaya-agent", version: VERSION }, {
    capabilities: { tools: {} },
    // Only a server that asks the host questions validates answers, and the default is slow to build.
    jsonSchemaValidator: {
      getValidator: () => {
        throw new Error("This server asks nothing.");
      },
    },
  });
  server.setRequestHandler(ListToolsRequestSchema, async () => ({
    tools: Array.from((await offered).values(), ({ name, listing }) => ({ name, ...listing() })),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    // The plugin's hooks call this in whatever server they find, and a person has no inbox.
    if (params.name === HOOK_TOOL) return resultOf("");
    try {
      const tool = (await offered).get(params.name);
      if (tool) return await tool.call(params.arguments ?? {}, signal);
      const hint = readOnly ? "This server is read-only." : "List the tools again.";
      throw new UserError(`There is no tool "${params.name}".`, { hint });
    } catch (error) {
      if (!isUserError(error)) throw error;
      return { ...resultOf(messageWithHint(error)), isError: true };
    }
  });

  const ended = Promise.withResolvers<void>();
  stdin.once("end", ended.resolve);
  let fault: Error | undefined;
  server.onerror = (error) => fault = error;
  // The transport closes itself only over a message that it cannot hold.
  server.onclose = () => {
    const hint = "Use mcp passthrough, which takes larger messages.";
    ended.reject(new UserError(`The host's message was refused: ${fault?.message}.`, { hint }));
  };
  await server.connect(new StdioServerTransport());
  await ended.promise;
}
