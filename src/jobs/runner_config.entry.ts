/**
 * MCP settings for a user's own runner script, with which its host acts as one connection only.
 *
 * @module
 */

import { type Connection, resolveConnection } from "../agent/connection.ts";
import { harnessNamed, harnessOf } from "../hosts/registry.ts";
import { serverFile } from "../hosts/claude/install.ts";
import * as codex from "../hosts/codex/runner_config.ts";
import { isForPapaya, JsonFile } from "../hosts/setup/config_files.ts";
import type { McpServerEntry } from "../hosts/runner/runner.ts";
import { type Env, toggle, variable } from "../lib/env.ts";
import { usageError, UserError } from "../lib/errors.ts";
import { foldersDownTo } from "../lib/git.ts";
import { isRecord, valueAt } from "../lib/json.ts";
import { join, realPath } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import type { World } from "../lib/world.ts";
import { pinnedRelay } from "./pinned_relay.ts";

export interface RunnerConfigFlags {
  harness: string | undefined;
  agent: string | undefined;
  workingDirectory: string | undefined;
  inheritUserServers: boolean;
}

interface Wanted {
  readonly env: Env;
  readonly directory: string;
  readonly relay: McpServerEntry;
  readonly inherits: boolean;
  /** Whether one of the user's own servers stays. */
  keeps(entry: unknown): boolean;
}

export function runnerConfig(flags: RunnerConfigFlags, world: World): string[] {
  const { env } = world;
  if (!flags.harness) throw usageError("--harness is required.", "Give claude-code or codex.");
  // In a job, the listener's connection counts, whichever host the script goes on to start.
  const ofJob = variable(env, "PAPAYA_JOB_ID") ? harnessOf(env) : undefined;
  const connection = resolveConnection(world, {
    agent: flags.agent,
    harness: ofJob ?? harnessNamed(flags.harness),
  });
  requireJobsIdentity(connection, env);
  const inherits = flags.inheritUserServers || !!toggle(env, "PAPAYA_RUNNER_INHERIT_MCP");
  return (flags.harness === "codex" ? codexLines : claudeLines)({
    env,
    directory: realPath(expandPath(flags.workingDirectory ?? ".", world)),
    relay: pinnedRelay(connection, env),
    inherits,
    keeps: (entry) => inherits && !isForPapaya(entry, connection.apiUrl),
  });
}

function requireJobsIdentity(connection: Connection, env: Env): void {
  const { agent, workspaceId } = connection;
  const tokens = [agent.entry, ...Object.values(agent.entry.harness_connections ?? {})]
    .map((copy) => copy.client_token);
  const differs = (name: string, ...own: unknown[]): boolean =>
    variable(env, name) !== undefined && !own.includes(variable(env, name));
  const mismatch = differs("PAPAYA_AGENT_ID", agent.id) ||
    differs("PAPAYA_WORKSPACE_ID", workspaceId) || differs("PAPAYA_AGENT_TOKEN", ...tokens);
  if (!mismatch) return;
  const message = `This job is not for @${agent.ref}: its agent, workspace or token is another's.`;
  const declineFile = variable(env, "PAPAYA_DECLINE_FILE");
  if (declineFile) {
    Deno.writeTextFileSync(declineFile, `${message}\n`, { append: true, mode: 0o600 });
  }
  throw new UserError(message, { hint: 'Pass --agent "$PAPAYA_AGENT_REF".', exitCode: 75 });
}

function claudeLines({ env, directory, relay, keeps, inherits }: Wanted): string[] {
  const state = inherits ? new JsonFile(serverFile({ env })) : undefined;
  const others = [state?.get("mcpServers"), state?.get("projects", directory, "mcpServers")]
    .filter(isRecord).flatMap(Object.entries).filter(([, entry]) => keeps(entry));
  const mcpServers = { ...Object.fromEntries(others), papaya: relay };
  return [JSON.stringify({ mcpServers }, null, 2)];
}

function codexLines({ env, directory, relay, keeps }: Wanted): string[] {
  const home = codex.codexHome(env);
  const users = new Map(codex.serversIn(home));
  const unwanted = new Map<string, Record<string, unknown>>();
  for (const [name, entry] of users) if (!keeps(entry)) unwanted.set(name, { enabled: false });
  const folders = foldersDownTo(directory).map((folder) => join(folder, ".codex"));
  for (const [name, entry] of folders.filter((f) => f !== home).flatMap(codex.serversIn)) {
    // Codex skips the file of a project that it does not trust, and refuses a server that has
    // neither a command nor an address, even a disabled one.
    const filler = valueAt(entry, "url") ? { url: "http://localhost" } : { command: "false" };
    unwanted.set(name, { enabled: false, ...!users.has(name) && filler });
  }

  // A dotted key cannot spell every name, and the table that can must come before the others.
  const plain = [...unwanted].filter(([name]) => /^[\w-]+$/.test(name));
  const odd = [...unwanted].filter(([name]) => !/^[\w-]+$/.test(name));
  return [
    ...odd.length ? [`mcp_servers=${codex.inlineToml(Object.fromEntries(odd))}`] : [],
    ...plain.flatMap(([name, settings]) =>
      Object.entries(settings)
        .map(([key, value]) => `mcp_servers.${name}.${key}=${codex.inlineToml(value)}`)
    ),
    `mcp_servers.${codex.JOB_SERVER}=${codex.inlineToml(codex.jobServer(relay, env))}`,
  ];
}
