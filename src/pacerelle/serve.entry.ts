/**
 * Runs the MCP server and the relay until the host closes stdin or signals us.
 *
 * @module
 */

import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { stdin, stdout } from "node:process";
import { sleep } from "../lib/clock.ts";
import type { World } from "../lib/world.ts";
import { assembleAgent } from "./agent.ts";
import { createServer } from "./mcp/server.ts";
import type { Settings } from "./settings.ts";
import { Store } from "./store.ts";

/** Long enough for the last answers to leave. Nothing is lost without it. */
const FLUSH_MS = 20;
const STORE_CHECK_MS = 1000;
/** Well past any tool's limit, so that an oversized call gets that tool's error. */
const MOST_CALL_BYTES = 64 * 2 ** 20;

export async function serve(settings: Settings, given: World): Promise<void> {
  const stop = new AbortController();
  const world = { ...given, signal: AbortSignal.any([given.signal, stop.signal]) };
  using store = await Store.open(settings);
  const agent = await assembleAgent(settings, store, world);

  const transport = new StdioServerTransport(stdin, stdout, { maxBufferSize: MOST_CALL_BYTES });
  serveStdio(() => createServer(agent), {
    transport,
    onerror: (error) => agent.diagnostics.log(error.message),
  });
  const { onclose } = transport;
  transport.onclose = () => {
    onclose?.();
    stop.abort();
  };
  await Promise.all([agent.run(), watchStore(store, world)]).finally(() => stop.abort());
  await sleep(world.clock, FLUSH_MS);
}

/** Rejects if the store is deleted, since all that we then saved would be lost. */
async function watchStore({ inbox }: Store, { clock, signal }: World): Promise<void> {
  while (!signal.aborted) {
    inbox.assertPresent();
    await sleep(clock, STORE_CHECK_MS, signal);
  }
}
