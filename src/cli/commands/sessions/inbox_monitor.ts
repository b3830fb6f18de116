import { defineCommand } from "../../command.ts";
import { homeFlag, withHome } from "./home_flag.ts";

export const inboxMonitor = defineCommand({
  name: "inbox monitor",
  summary: "Wake an idle Claude Code session when an event comes, as the plugin does",
  examples: ["inbox monitor"],
  flags: homeFlag,

  async run({ home }, world) {
    await (await import("../../../sessions/terminal.entry.ts")).monitor(withHome(world, home));
  },
});
