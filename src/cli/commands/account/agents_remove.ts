import { agentByRef } from "../../../agent/agents.ts";
import { homeOf } from "../../../home/home.ts";
import { oneLine } from "../../../lib/text.ts";
import { removeAgents } from "../../../signin/connections.ts";
import { defineCommand } from "../../command.ts";
import { prompterFor } from "../../prompts/prompter.ts";
import { agentsHere, choicesOf } from "./agents_here.ts";

export const agentsRemove = defineCommand({
  name: "agents remove",
  summary: "Remove agents and their tokens from this machine",
  details: "The agents themselves stay in Papaya.",
  examples: ["agents remove", "agents remove --agent scout --agent builder"],
  flags: { agent: { value: "REF", repeatable: true, help: "An agent to remove; repeatable" } },

  async run({ agent: refs }, world) {
    const home = homeOf(world);
    const agents = agentsHere(home);
    const picked = refs.length
      ? [...new Set(refs.map((ref) => agentByRef(agents, ref)))]
      : await prompterFor(world).pickMany("Agents to remove", choicesOf(agents));
    if (picked.length === 0) return world.stdout.line("No agent was chosen, so none was removed.");

    await removeAgents(home, picked);
    world.stdout.lines(picked.map(({ name }) => `Removed ${oneLine(name)}.`));
  },
});
