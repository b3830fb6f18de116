import { listenFlags } from "../../../listener/flags.ts";
import { defineCommand } from "../../command.ts";
import { offerSetUp } from "../account/add_agents.ts";

export const listen = defineCommand({
  name: "listen",
  summary: "Take the agent's work, and run a coding agent on it",
  details: "The first Ctrl-C lets running jobs finish; the second stops them.\n" +
    "Unfinished events are kept, and run at the next start.",
  examples: [
    "listen",
    "listen --harness codex --max-concurrent 3 --allow-host github.com",
    "listen --run './triage.sh {prompt}' --match '\"kind\": \"bug\"'",
    "listen --dry-run",
  ],
  flags: listenFlags,
  ownsSignals: true,

  async run(flags, world) {
    if (flags.explainMatch === undefined && !flags.supervised) await offerSetUp(world);
    const listener = await import("../../../listener/listen.entry.ts");
    return await listener.listen(flags, world, Deno.args.slice(1));
  },
});
