/**
 * The shape of `config.json`, which we share with the Python client.
 *
 * Unknown keys survive. Keys of our own go at the top level, the one place where every Python
 * version keeps them.
 *
 * @module
 */

import * as z from "zod/mini";

const text = z.nullish(z.string());

const harnessConnection = z.looseObject({
  connection_id: text,
  client_token: text,
  display_name: text,
  updated_at: text,
});

const agentEntry = z.looseObject({
  agent_id: text,
  agent_ref: text,
  agent_name: text,
  agent_handle: text,
  agent_role_label: text,
  workspace_id: text,
  display_name: text,
  connection_id: text,
  client_token: text,
  client_token_updated_at: text,
  harness_connections: z.nullish(z.record(z.string(), harnessConnection)),
  command: z.nullish(z.union([z.array(z.string()), z.string()])),
  working_directory: text,
  allowed_working_directories: z.nullish(z.array(z.string())),
  timeout_seconds: z.nullish(z.coerce.number()),
});

const connectRecord = z.looseObject({
  as: text,
  agent_ref: text,
  agent_id: text,
  workspace_id: text,
  workspace_name: text,
  email: text,
  connection_id: text,
  harness: text,
  updated_at: text,
});

const madeConnection = z.object({
  id: z.string(),
  agent_id: z.string(),
  workspace_id: z.string(),
  server_url: text,
});

const trigger = z.looseObject({
  connection_id: text,
  created_at: text,
  answers_mentions: z.nullish(z.boolean()),
  /** These two are ours. */
  workspace_id: text,
  server_url: text,
});

export const configSchema = z.looseObject({
  server_url: text,
  session: z.nullish(z.looseObject({ email: text, refresh_token: text, access_token: text })),
  machine_id: text,
  agents: z.nullish(z.record(z.string(), agentEntry)),
  connect: z.nullish(connectRecord),
  connect_by_harness: z.nullish(z.record(z.string(), connectRecord)),
  /** Ours: the API address that issued each token, by the token's fingerprint. */
  token_origins: z.nullish(z.record(z.string(), z.string())),
  /** Ours: when each connection was made, by the server's clock. */
  connection_created_at: z.nullish(z.record(z.string(), z.string())),
  /** Ours: connections made here whose tokens are no longer stored, and may still work. */
  displaced_connections: z.nullish(z.array(madeConnection)),
  /** Ours: by API address, the refresh tokens with which those on other servers can be revoked. */
  other_sessions: z.nullish(z.record(z.string(), z.string())),
  /** By agent id, then by URL. */
  triggers: z.nullish(z.record(z.string(), z.record(z.string(), trigger))),
});

export type MadeConnection = z.infer<typeof madeConnection>;
export type Config = z.infer<typeof configSchema>;
export type AgentEntry = z.infer<typeof agentEntry>;
export type ConnectRecord = z.infer<typeof connectRecord>;
