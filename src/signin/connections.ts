/**
 * Making, saving and removing this machine's connections.
 *
 * All of it happens under one lock. Otherwise two rotations could be saved in the opposite order to
 * the server's, and leave a dead token on disk.
 *
 * @module
 */

import type { ConfiguredAgent } from "../agent/agents.ts";
import { connectionsOf } from "../agent/stored_connections.ts";
import { connectionsLockPath, readConfig, updateConfig } from "../home/config.ts";
import type { Config } from "../home/config_schema.ts";
import { connectTokenPath, writeConnectToken } from "../home/connect_token.ts";
import { forgetContext } from "../home/context_cache.ts";
import { advanceCursor, readCursor } from "../home/cursor.ts";
import { notePredecessor } from "../home/predecessors.ts";
import { remove } from "../lib/files.ts";
import { lock } from "../lib/lock.ts";
import { randomHex } from "../lib/text.ts";
import type { RemoteAgent, UserApi } from "../papaya/user_api.ts";
import {
  connectionToRotate,
  forgetAgent,
  type Issued,
  latestConnectToken,
  notingDisplaced,
  type Placement,
  predecessorOf,
  recordConnection,
} from "./records.ts";

export interface SavedConnection extends Issued {
  readonly ref: string;
}

export interface MintOptions extends Placement {
  readonly name: string;
  /** Tells the server which machine this is, so that a reconnect keeps the work held for it. */
  readonly identifyMachine?: boolean;
}

/** Rotates the connection that is stored for this use, or makes one, and saves it. */
export async function mintConnection(
  home: string,
  api: UserApi,
  agent: RemoteAgent,
  { name, identifyMachine, ...placement }: MintOptions,
): Promise<SavedConnection> {
  using _lock = await lockConnections(home);
  const machine_id = identifyMachine
    ? await updateConfig(home, (config) => config.machine_id ||= randomHex(32))
    : undefined;
  const replaces = connectionToRotate(readConfig(home), agent.id, placement.harness);
  const request = { display_name: name, connection_id: replaces, machine_id };
  const minted = await api.ensureConnection(agent, request);
  const { apiUrl, serverTime } = api.http;
  return await save(home, { ...minted, agent, apiUrl, name, replaces, serverTime }, placement);
}

/** Saves a connection that was made elsewhere: in the app, or by a device code. */
export async function saveConnection(
  home: string,
  issued: Issued,
  placement: Placement,
): Promise<SavedConnection> {
  using _lock = await lockConnections(home);
  return await save(home, issued, placement);
}

export async function removeAgents(
  home: string,
  agents: readonly ConfiguredAgent[],
): Promise<void> {
  using _lock = await lockConnections(home);
  await change(home, (config) => {
    for (const agent of agents) {
      for (const { id } of connectionsOf(config, agent)) forgetContext(home, id);
      if (config.connect?.agent_id === agent.id) remove(connectTokenPath(home));
      forgetAgent(config, agent.id);
    }
  });
}

async function save(home: string, issued: Issued, placement: Placement): Promise<SavedConnection> {
  const earlier = predecessorOf(readConfig(home), issued, placement.harness);
  const cursor = earlier && readCursor(home, earlier.id);
  // It lies below every waiting event, so a connection with a new id reads those again.
  if (typeof cursor === "number") await advanceCursor(home, issued.id, cursor);
  if (earlier) notePredecessor(home, issued.id, earlier.id);
  const ref = await change(
    home,
    (config) => recordConnection(config, issued, placement, Date.now()),
  );
  return { ...issued, ref };
}

async function change<T>(home: string, edit: (config: Config) => T): Promise<T> {
  const [result, token] = await updateConfig(
    home,
    (config) => [notingDisplaced(config, edit), latestConnectToken(config)] as const,
  );
  if (token) writeConnectToken(home, token);
  return result;
}

function lockConnections(home: string): Promise<Disposable> {
  return lock(connectionsLockPath(home));
}
