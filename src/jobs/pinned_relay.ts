import type { Connection } from "../agent/connection.ts";
import type { McpServerEntry } from "../hosts/runner/runner.ts";
import { serverCommand } from "../hosts/server_command.ts";
import type { Env } from "../lib/env.ts";
import { ownExecutable } from "../lib/self.ts";

/** A host may filter its servers' environment, so the entry repeats what the relay needs. */
const FORWARDED =
  /^(PAPAYA_(JOB_ID|SESSION_(ID|LOG)|WORK_ITEM_ID|(DECLINE|FINISH|EVENT)_FILE)|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|DENO_CERT)$/i;

/**
 * The pass-through as a job loads it: this executable, able to act as this connection only. It gets
 * the variables named in `also` too.
 */
export function pinnedRelay(
  connection: Connection,
  jobEnv: Env,
  also: readonly string[] = [],
): McpServerEntry {
  const forwarded = Object.entries(jobEnv).filter((pair): pair is [string, string] =>
    (FORWARDED.test(pair[0]) || also.includes(pair[0])) && !!pair[1]
  );
  const harness = connection.harness ? ["--harness", connection.harness] : [];
  return {
    ...serverCommand(ownExecutable(), [
      "mcp",
      "passthrough",
      "--agent",
      connection.agent.ref,
      ...harness,
    ]),
    env: { ...Object.fromEntries(forwarded), ...identityVariables(connection) },
  };
}

export function identityVariables(connection: Connection): Record<string, string> {
  return {
    PAPAYA_AGENT_HOME: connection.home,
    PAPAYA_API_URL: connection.apiUrl,
    PAPAYA_AGENT_ID: connection.agent.id,
    PAPAYA_WORKSPACE_ID: connection.workspaceId,
    PAPAYA_CONNECTION_ID: connection.id,
  };
}
