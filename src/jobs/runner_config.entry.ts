/**
 * MCP settings for a user's own runner script, with which its host acts as one connection only.
 *
 * @module
 */

import { type Connection, resolveConnection } from "../agent/connection.ts";
import { harnessNamed, harnessOf, HOSTS, runnerChoices } from "../hosts/registry.ts";
import { isForPapaya } from "../hosts/setup/config_files.ts";
import { type Env, toggle, variable } from "../lib/env.ts";
import { usageError, UserError } from "../lib/errors.ts";
import { realPath } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import type { World } from "../lib/world.ts";
import { pinnedRelay } from "./pinned_relay.ts";

export interface RunnerConfigFlags {
  harness: string | undefined;
  agent: string | undefined;
  workingDirectory: string | undefined;
  inheritUserServers: boolean;
}

export async function runnerConfig(flags: RunnerConfigFlags, world: World): Promise<string[]> {
  const { env } = world;
  const harness = harnessNamed(flags.harness);
  if (!harness) {
    throw usageError("--harness is required.", `Give ${runnerChoices.choices.join(" or ")}.`);
  }
  // In a job, the listener's connection counts, whichever host the script goes on to start.
  const choice = variable(env, "PAPAYA_JOB_ID")
    ? { harness: harnessOf(env) ?? harness, connectionId: variable(env, "PAPAYA_CONNECTION_ID") }
    : { harness };
  const connection = resolveConnection(world, { agent: flags.agent, ...choice });
  requireJobsIdentity(connection, env);
  const inherits = flags.inheritUserServers || !!toggle(env, "PAPAYA_RUNNER_INHERIT_MCP");
  const { runner } = await HOSTS[harness].load();
  return runner!.scriptSettings({
    env,
    directory: realPath(expandPath(flags.workingDirectory ?? ".", world)),
    relay: pinnedRelay(connection, env),
    keeps: inherits ? (entry) => !isForPapaya(entry, connection.apiUrl) : undefined,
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
