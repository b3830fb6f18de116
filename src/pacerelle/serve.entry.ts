/**
 * Runs the MCP server and the relay until the host closes stdin or signals us.
 *
 * @module
 */

// @ts-types="@modelcontextprotocol/sdk/server/stdio"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import process from "node:process";
import { sleep } from "../lib/clock.ts";
import type { World } from "../lib/world.ts";
import { assembleAgent } from "./agent.ts";
import { createServer } from "./mcp/server.ts";
import type { Settings } from "./settings.ts";
import { openState } from "./state.ts";

/** Long enough for the last answers and acknowledgements to leave. Nothing is lost without it. */
const PARTING_MS = 20;

export async function serve(settings: Settings, given: World): Promise<void> {
  const hostLeft = new AbortController();
  const world = { ...given, signal: AbortSignal.any([given.signal, hostLeft.signal]) };
  using state = await openState(settings);
  const agent = await assembleAgent(settings, state, world);
  const server = createServer(agent, world.signal);

  const leave = (): void => hostLeft.abort();
  process.stdin.on("end", leave);
  process.stdout.on("error", leave);
  server.server.onclose = leave;
  server.server.onerror = (error) => agent.reports.say(error.message);
  await server.connect(new StdioServerTransport());
  await agent.connection.run(world.signal);
  await sleep(world.clock, PARTING_MS);
}
