import { join, quote } from "shlex";
import { homeOf } from "../../../home/home.ts";
import { table } from "../../../lib/table.ts";
import { duration, oneLine } from "../../../lib/text.ts";
import type { JobReport } from "../../../listener/report/reports.entry.ts";
import { defineCommand } from "../../command.ts";
import { isoTime } from "./format.ts";

export const jobs = defineCommand({
  name: "jobs",
  summary: "List recent runs, with their outcome and how to reopen each",
  examples: ["jobs", "jobs --limit 100 --json"],
  flags: {
    limit: { value: "N", number: "count", short: "n", help: "How many to list (20)" },
    json: { help: "Print one JSON object per line" },
  },

  async run({ limit = 20, json }, world) {
    const { jobReports } = await import("../../../listener/report/reports.entry.ts");
    const { clock, stdout, stderr } = world;
    const runs = jobReports(homeOf(world)).slice(0, limit);
    const lasted = ({ outcome, startedAt, endedAt }: JobReport): number | undefined =>
      outcome && !endedAt ? undefined : (endedAt ?? clock.now()) - startedAt;

    if (json) {
      return stdout.lines(runs.map((run) =>
        JSON.stringify({
          job_id: run.jobId,
          ...{ subject: run.subject, kind: run.kind, title: run.title },
          outcome: run.outcome ?? "running",
          detail: run.detail,
          exit_code: run.exitCode,
          started_at: isoTime(run.startedAt),
          duration_seconds: lasted(run) === undefined ? null : lasted(run)! / 1000,
          cost_usd: run.costUsd,
          directory: run.directory,
          conversation: run.conversation,
          denials: run.denials.map(({ kind, target, flag = null }) => ({ kind, target, flag })),
          reopen: reopenLine(run) ?? null,
        })
      ));
    }
    if (runs.length === 0) return stderr.line("No job has run on this machine yet.");
    const [header, ...rows] = table([
      ["JOB", "STARTED", "OUTCOME", "TOOK", "COST", "SUBJECT"],
      ...runs.map((run) => [
        run.jobId,
        `${duration(clock.now() - run.startedAt)} ago`,
        run.outcome ?? "running",
        lasted(run) === undefined ? "" : duration(lasted(run)!),
        run.costUsd === null ? "" : `$${run.costUsd.toFixed(2)}`,
        run.subject,
      ]),
    ]);
    stdout.lines([
      header!,
      ...runs.flatMap((run, index) => {
        const why = run.outcome === "succeeded" ? undefined : run.detail;
        const denials = run.denials.map(({ text }) => text);
        const notes = [run.title, why, ...denials, reopenLine(run)].filter((note) => !!note);
        return [rows[index]!, ...notes.map((note) => `  ${oneLine(note!)}`)];
      }),
    ]);
  },
});

function reopenLine({ reopen, directory }: JobReport): string | undefined {
  return reopen && `${directory ? `cd ${quote(directory)} && ` : ""}${join(reopen)}`;
}
