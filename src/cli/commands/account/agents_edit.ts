import { agentByRef } from "../../../agent/agents.ts";
import { updateConfig } from "../../../home/config.ts";
import { homeOf } from "../../../home/home.ts";
import { oneLine } from "../../../lib/text.ts";
import { defineCommand } from "../../command.ts";
import { prompterFor } from "../../prompts/prompter.ts";
import { agentsHere, choicesOf } from "./agents_here.ts";
import { anySettingIn, askSettings, jobSettingFlags, settingsFromFlags } from "./job_settings.ts";

export const agentsEdit = defineCommand({
  name: "agents edit",
  summary: "Change how an agent's jobs run here",
  details: "With a setting given as a flag, nothing is asked and the others stay as they are.",
  examples: [
    "agents edit",
    "agents edit --agent scout --command './run.sh {prompt}' --timeout 900",
  ],
  flags: { agent: { value: "REF", help: "The agent to change" }, ...jobSettingFlags },

  async run(flags, world) {
    const home = homeOf(world);
    const prompter = prompterFor(world);
    const agents = agentsHere(home);
    const { id, name, entry } = flags.agent === undefined
      ? await prompter.pickOne("Agent to edit", choicesOf(agents))
      : agentByRef(agents, flags.agent);
    const settings = anySettingIn(flags)
      ? settingsFromFlags(entry, flags, world)
      : await askSettings(name, entry, prompter, world);

    await updateConfig(home, (config) => {
      // Again, in case it was removed while the questions were open.
      agentByRef(agentsHere(home), id);
      Object.assign((config.agents ??= {})[id] ??= {}, settings);
    });
    world.stdout.line(`Updated ${oneLine(name)}.`);
  },
});
