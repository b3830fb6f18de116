/**
 * The checks behind `doctor`, and the part of them that `hooks doctor` shows.
 *
 * @module
 */

import { type Connection, readAgents, resolveConnection } from "../agent/connection.ts";
import { HARNESSES, harnessNamed, HOSTS } from "../hosts/registry.ts";
import { connectionsOf } from "../agent/stored_connections.ts";
import { homeOf } from "../home/home.ts";
import type { World } from "../lib/world.ts";
import { attempt, type Check, fail, ok } from "./check.ts";
import { connectionChecks } from "./connection_checks.ts";
import { deliveryChecks } from "./delivery_checks.ts";
import { ledgerChecks } from "./ledger_checks.ts";
import { inboxChecks } from "./inbox_checks.ts";
import { listenChecks } from "./listen_checks.ts";
import * as machine from "./machine_checks.ts";

/** `checks` holds the reason for each connection that cannot be used, or for there being none. */
async function survey(world: World): Promise<{
  checks: Check[];
  connections: Connection[];
  agentOf: Map<string, string>;
}> {
  const connections: Connection[] = [];
  const agentOf = new Map<string, string>();
  const checks = await attempt("config", async () => {
    const { config, agents } = readAgents(homeOf(world));
    const problems: Check[] = [];
    // Which host `doctor` was started from must not change what it looks at.
    const { PAPAYA_API_URL, PAPAYA_ENV, LOCAL_PAPAYA } = world.env;
    const env = { PAPAYA_API_URL, PAPAYA_ENV, LOCAL_PAPAYA, PAPAYA_AGENT_HOME: homeOf(world) };
    for (const agent of agents) {
      for (const harness of HARNESSES) {
        const { connect, connect_by_harness } = config;
        const record = connect_by_harness?.[harness] ??
          (harnessNamed(connect?.harness) === harness ? connect : undefined);
        if (record?.agent_id === agent.id) agentOf.set(harness, agent.ref);
      }
      for (const stored of connectionsOf(config, agent)) {
        const harness = stored.harness ?? HARNESSES.find((h) => agentOf.get(h) === agent.ref);
        const resolve = (): Check[] => {
          const choice = { agent: agent.ref, harness: stored.harness };
          connections.push({ ...resolveConnection({ ...world, env }, choice), harness });
          return [];
        };
        problems.push(...await attempt("config", resolve));
      }
    }
    for (const harness of HARNESSES) {
      if (config.connect_by_harness?.[harness]?.as !== "person") continue;
      // No agent is expected there, but the host should be set up.
      agentOf.set(harness, "");
      problems.push(
        config.session?.refresh_token ? ok("token", `${HOSTS[harness].label} acts as you.`) : fail(
          "token",
          "You are not signed in.",
          `Run papaya-agent connect --me --harness ${harness}`,
        ),
      );
    }
    if (connections.length || problems.length) return problems;
    return [fail("token", "This machine is not connected to Papaya.", "Run papaya-agent connect")];
  });
  return { checks, connections, agentOf };
}

function hosts(agentOf: Map<string, string>, world: World): Promise<Check[]>[] {
  return HARNESSES.map((harness) =>
    attempt(harness, () => machine.hostChecks(harness, agentOf.get(harness), world))
  );
}

/** Several connections share a server and a clock, which need be mentioned only once. */
async function gathered(parts: (Check[] | Promise<Check[]>)[]): Promise<Check[]> {
  const all = (await Promise.all(parts)).flat();
  return Array.from(Map.groupBy(all, ({ message }) => message).values(), ([first]) => first!);
}

export async function allChecks(world: World, deliver?: "push" | "pr"): Promise<Check[]> {
  const { checks, connections, agentOf } = await survey(world);
  return await gathered([
    checks,
    ...connections.map((connection) => connectionChecks(connection, world)),
    ...connections.map((each) => attempt("ledger", () => ledgerChecks(each, world.clock))),
    attempt("files", () => machine.modeChecks(world)),
    machine.pathChecks(world),
    ...hosts(agentOf, world),
    ...HARNESSES.map((each) => attempt(each, () => machine.conflictChecks(each, world))),
    ...connections.map((each) => attempt("harness", () => listenChecks(each, world))),
    ...connections.map((each) => attempt("delivery", () => deliveryChecks(each, world, deliver))),
    attempt("inbox", () => inboxChecks(homeOf(world))),
    attempt("service", () => machine.serviceChecks(world)),
  ]);
}

/** Needs no network. Someone who asks about hooks wants them, so a missing plugin fails here. */
export async function hookChecks(world: World): Promise<Check[]> {
  const { checks, agentOf } = await survey(world);
  const ofHosts = (await gathered(hosts(agentOf, world)))
    .map((check): Check => check.fix ? { ...check, status: "fail" } : check);
  return await gathered([checks, machine.pathChecks(world), ofHosts]);
}
