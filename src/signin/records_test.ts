import { deepStrictEqual, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { configuredAgents, tokenFor } from "../agent/agents.ts";
import {
  connectionToRotate,
  forgetAgent,
  latestConnectToken,
  recordConnection,
} from "./records.ts";

const issued = (agent, id, token, replaces?) => ({
  agent: { id: agent, workspaceId: "w", name: "Same Name" },
  apiUrl: "https://papaya.test",
  id,
  token,
  name: "here",
  replaces,
});

/** As Python 0.9.0 leaves it after connecting Codex. */
const oldHome = () => ({
  agents: {
    a: { connection_id: "c1", client_token: "t1", client_token_updated_at: "2026-01-01T00:00:00" },
  },
  connect: { agent_id: "a", connection_id: "c1", harness: "codex" },
});

Deno.test("an old home's one connection is rotated only for the harness that made it", () => {
  const rotated = ["codex", "claude"].map((harness) => connectionToRotate(oldHome(), "a", harness));
  deepStrictEqual(rotated, ["c1", undefined]);
});

Deno.test("an old home's harness keeps its agent when another harness connects", () => {
  const config = oldHome();
  recordConnection(config, issued("b", "c2", "t2"), { harness: "claude" }, Date.now());
  strictEqual(config.connect_by_harness.codex.agent_id, "a");
  strictEqual(config.agents.a.harness_connections.codex.client_token, "t1");
});

Deno.test("rotating an old home's connection does not make it look new", () => {
  const config = oldHome();
  recordConnection(config, issued("a", "c1", "t2", "c1"), { harness: "codex" }, Date.now());
  strictEqual(config.connection_created_at.c1, "2026-01-01T00:00:00.000Z");
});

Deno.test("after any connects, logins and removals, every stored token is a live one", async () => {
  const step = fc.tuple(
    fc.constantFrom("a", "b", "c"),
    fc.constantFrom("claude", "codex", "cursor", "login", "remove"),
  );
  const holds = fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
    const [config, live, chosen] = [{}, new Map(), new Map()];
    steps.forEach(([agent, action], at) => {
      if (action === "remove") {
        for (const [harness, each] of chosen) if (each === agent) chosen.delete(harness);
        return forgetAgent(config, agent);
      }
      const harness = action === "login" ? undefined : action;
      const replaces = connectionToRotate(config, agent, harness);
      live.set(replaces ?? `c${at}`, `t${at}`);
      recordConnection(
        config,
        issued(agent, replaces ?? `c${at}`, `t${at}`, replaces),
        { harness },
        at,
      );
      if (harness) chosen.set(harness, agent);
    });

    const agents = configuredAgents(config);
    for (const { entry, ref } of agents) {
      strictEqual(entry.agent_ref, ref);
      for (const copy of [entry, ...Object.values(entry.harness_connections ?? {})]) {
        strictEqual(copy.client_token, live.get(copy.connection_id));
      }
    }
    for (const [harness, agent] of chosen) {
      const { agent_id, connection_id } = config.connect_by_harness[harness];
      strictEqual(agent_id, agent);
      strictEqual(tokenFor(config.agents[agent], harness).connectionId, connection_id);
    }
    strictEqual(latestConnectToken(config), live.get(config.connect?.connection_id));
    ok(chosen.size === 0 || config.connect);
  });
  await fc.assert(holds, { seed: 1, numRuns: 500 });
});
