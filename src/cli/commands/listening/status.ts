import { defineCommand } from "../../command.ts";

export const status = defineCommand({
  name: "status",
  summary: "Show who is connected, and what each listener is doing",
  details: "It reads only this machine's files. papaya-agent doctor also asks Papaya.",
  examples: ["status", "status --watch"],
  flags: {
    watch: { short: "w", help: "Keep it up to date, with each job's latest step" },
    json: { help: "Print one JSON object" },
  },
  run: async (flags, world) =>
    (await import("../../screens/screens.entry.ts")).showStatus(flags, world),
});
