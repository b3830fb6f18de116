import { defineCommand } from "../../command.ts";
import { JOB } from "./control.ts";

export const logs = defineCommand({
  name: "logs",
  summary: "Show a run's steps and outcome; the latest unless named",
  details: JOB,
  examples: ["logs", "logs -f ACME-88"],
  operands: "[JOB]",
  flags: {
    follow: { short: "f", help: "Keep showing output until the run ends" },
    json: { help: "Print one JSON object per line of output" },
  },
  run: async (flags, world, [named]) =>
    (await import("../../screens/screens.entry.ts")).showLogs(flags, named, world),
});
