/**
 * Asks Papaya about one connection: can it be reached, does it take the token, do our clocks agree.
 *
 * @module
 */

import { apiOf, type Connection } from "../agent/connection.ts";
import { variable } from "../lib/env.ts";
import { isLoopback } from "../lib/network.ts";
import { duration } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { agreedRevision } from "../mcp/upstream/handshake_check.ts";
import { whoami } from "../papaya/agent_api.ts";
import type { Identity } from "../papaya/answers.ts";
import { type ApiError, isApiError } from "../papaya/api_error.ts";
import { attempt, type Check, fail, ok } from "./check.ts";

const TOLERATED_SKEW_MS = 60_000;

export interface Probe {
  identity?: Identity;
  error?: ApiError;
  /** How far our clock is ahead of the server's, if it answered. */
  skewMs?: number;
}

export async function probe(
  connection: Connection,
  { clock, signal }: Pick<World, "clock" | "signal">,
): Promise<Probe> {
  const { http } = apiOf(connection);
  const answer = await whoami(http, { signal }).then((identity) => ({ identity }), (error) => {
    if (!isApiError(error)) throw error;
    return { error };
  });
  return { ...answer, skewMs: http.serverTime && clock.now() - http.serverTime };
}

export async function connectionChecks(connection: Connection, world: World): Promise<Check[]> {
  const { identity, error, skewMs } = await probe(connection, world);
  const { apiUrl, agent, harness } = connection;
  const proxy = proxyChecks(new URL(apiUrl), world);
  if (error && error.code !== "token_rejected") {
    const check = /certificate/.test(error.message) ? "tls" : "reachability";
    return [...proxy, fail(check, error.message, error.hint)];
  }

  const who = `@${agent.ref}${connection.name ? ` (${connection.name})` : ""}`;
  const reconnect = `Run papaya-agent connect${harness ? ` --harness ${harness}` : ""}`;
  const isAnother = (identity?.agent?.id ?? agent.id) !== agent.id;
  return [
    ...proxy,
    ok("reachability", `${apiUrl} answers.`),
    ...apiUrl.startsWith("https:") ? [ok("tls", "Its certificate is trusted.")] : [],
    ...skewMs === undefined ? [] : [clockCheck(skewMs)],
    error
      ? fail("token", `Papaya rejects the token of ${who}.`, reconnect)
      : isAnother
      ? fail("token", `The token stored for ${who} is another agent's.`, reconnect)
      : ok("token", `Papaya accepts the token of ${who}.`),
    ...error ? [] : await attempt("mcp", async () => {
      const revision = await agreedRevision({ ...connection, clock: world.clock });
      return [ok("mcp", `Its tools are served with MCP ${revision}.`)];
    }),
  ];
}

function clockCheck(skewMs: number): Check {
  if (Math.abs(skewMs) <= TOLERATED_SKEW_MS) return ok("clock", "The clock agrees with Papaya's.");
  return fail(
    "clock",
    `The clock is ${duration(Math.abs(skewMs))} ${skewMs > 0 ? "ahead of" : "behind"} Papaya's.`,
    "Turn on automatic time, as with timedatectl set-ntp true",
  );
}

/** Only the host is shown, since the address may hold a password. */
function proxyChecks(api: URL, { env }: World): Check[] {
  const name = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
    .find((each) => variable(env, each));
  if (!name) return [];
  const address = variable(env, name)!;
  const host = URL.parse(address.includes("://") ? address : `http://${address}`)?.host;
  if (!host) {
    return [fail("proxy", `${name} is not an address.`, "Write it as http://host:port.")];
  }
  const use = isLoopback(api) ? "which is not used for this machine" : "unless NO_PROXY exempts us";
  return [ok("proxy", `${name} names the proxy ${host}, ${use}.`)];
}
