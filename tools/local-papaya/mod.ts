/**
 * A stateful stand-in for the Papaya server, for tests, the demo and the benchmark.
 *
 * ```ts
 * await using papaya = startPapaya({ leaseTtlSeconds: 2 });
 * const connection = papaya.connect();
 * papaya.faults.add({ route: "/subjects/reserve", status: 503, times: 1 });
 * papaya.events.assign({ text: "Fix the login page" });
 * ```
 *
 * `new Papaya({ now })` is the same server with no socket: pass requests to its `handle`.
 *
 * @module
 */

export type { HostedTool } from "./mcp/tools.ts";
export { type LoggedRequest, Papaya } from "./papaya.ts";
export { type LocalPapaya, type ServerOptions, startPapaya } from "./server.ts";
export { type SpawnedPapaya, spawnPapaya } from "./spawn.ts";
export type { Agent, Connection, Workspace } from "./state/directory.ts";
export type { Envelope } from "./state/events.ts";
export type { Fault } from "./state/faults.ts";
export type { Job } from "./state/jobs.ts";
export type { Sighting } from "./state/seen.ts";
