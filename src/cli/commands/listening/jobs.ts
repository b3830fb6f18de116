import { defineCommand } from "../../command.ts";
import { JOB, required } from "./control.ts";

export const jobs = defineCommand({
  name: "jobs",
  summary: "List recent runs, with their outcome, change and cost",
  examples: ["jobs", "jobs --limit 100 --json"],
  flags: {
    limit: { value: "N", number: "count", short: "n", help: "How many to list (20)" },
    json: { help: "Print one JSON object per line" },
  },
  run: async (flags, world) =>
    (await import("../../screens/screens.entry.ts")).showJobs(flags, world),
});

export const jobsDiff = defineCommand({
  name: "jobs diff",
  summary: "Show what a job has changed, committed or not",
  details: JOB,
  examples: ["jobs diff ACME-88", "jobs diff ACME-88 --stat"],
  operands: "JOB",
  flags: { stat: { help: "Show only each file's count of lines" } },
  run: async (flags, world, [named]) =>
    (await import("../../screens/screens.entry.ts")).showDiff(
      flags,
      required(named, "The job", "diff"),
      world,
    ),
});
