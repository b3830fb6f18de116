import { defineCommand } from "../../command.ts";

export const inboxMonitor = defineCommand({
  name: "inbox monitor",
  summary: "Wake an idle Claude Code session when an event comes, as the plugin does",
  examples: ["inbox monitor"],
  flags: {},

  async run(_, world) {
    await (await import("../../../sessions/terminal.entry.ts")).monitor(world);
  },
});
