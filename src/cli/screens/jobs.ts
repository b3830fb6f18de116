import { homeOf } from "../../home/home.ts";
import { nameOf } from "../../jobs/job.ts";
import { columnsOf } from "../../lib/output.ts";
import { fittedTable, fold } from "../../lib/screen.ts";
import { clip, duration } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { allRuns, type RunReport } from "../../listener/overview.ts";
import { ago, isoTime, lastedMs, notesOn } from "./format.ts";

/** A dispatched job's id can be a UUID, whose start names it as well. */
const NAME_LIMIT = 13;

export function showJobs(
  { limit = 20, json }: { limit?: number; json: boolean },
  world: World,
): void {
  const { clock, stdout, stderr } = world;
  const runs = allRuns(homeOf(world)).slice(0, limit);
  const now = clock.now();
  if (json) return stdout.lines(runs.map((run) => JSON.stringify(jsonOf(run, now))));
  if (runs.length === 0) return stderr.line("No job has run on this machine yet.");
  const columns = columnsOf(stdout);
  const rows = runs.map((run) => {
    const tookMs = lastedMs(run, now);
    return [
      run.kind === "dispatched" ? clip(run.jobId, NAME_LIMIT, "") : nameOf(run),
      run.title ?? run.kind,
      run.outcome ?? "running",
      ago(now - run.startedAt),
      tookMs === undefined ? "" : duration(tookMs),
      run.costUsd === null ? "" : `$${run.costUsd.toFixed(2)}`,
    ];
  });
  const headings = ["JOB", "TITLE", "OUTCOME", "STARTED", "TOOK", "COST"];
  const [header, ...lines] = fittedTable([headings, ...rows], columns, 1);
  stdout.lines([
    header!,
    ...runs.flatMap((
      run,
      at,
    ) => [lines[at]!, ...notesOn(run).flatMap((note) => fold("  ", note, columns, 4))]),
  ]);
}

function jsonOf(run: RunReport, now: number): Record<string, unknown> {
  const { change, jobId } = run;
  const tookMs = lastedMs(run, now);
  return {
    job_id: jobId,
    key: run.key,
    subject: run.subject,
    kind: run.kind,
    title: run.title,
    outcome: run.outcome ?? "running",
    detail: run.detail,
    exit_code: run.exitCode,
    started_at: isoTime(run.startedAt),
    duration_seconds: tookMs === undefined ? null : tookMs / 1000,
    cost_usd: run.costUsd,
    directory: run.directory,
    conversation: run.conversation,
    change,
    delivery: run.delivery ?? null,
    denials: run.denials.map(({ kind, target, flag = null }) => ({ kind, target, flag })),
    reopen: run.conversation && run.worker !== "command" ? `papaya-agent jobs open ${jobId}` : null,
  };
}
