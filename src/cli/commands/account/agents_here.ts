import type { ConfiguredAgent } from "../../../agent/agents.ts";
import { readAgents } from "../../../agent/connection.ts";
import { UserError } from "../../../lib/errors.ts";
import type { Choice } from "../../../signin/prompter.ts";

/** The agents on this machine. Throws if there is none. */
export function agentsHere(home: string): ConfiguredAgent[] {
  const { agents } = readAgents(home);
  if (agents.length) return agents;
  throw new UserError("No agent is set up on this machine.", { hint: "Run papaya-agent connect" });
}

export function choicesOf(agents: readonly ConfiguredAgent[]): Choice<ConfiguredAgent>[] {
  return agents.map((agent) => ({ label: `${agent.name} (${agent.ref})`, value: agent }));
}
