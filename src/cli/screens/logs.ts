import { homeOf } from "../../home/home.ts";
import { nameOf } from "../../jobs/job.ts";
import { jobFolder } from "../../jobs/logs/log.ts";
import { type LogLine, LogReader } from "../../jobs/logs/reader.ts";
import { sleep } from "../../lib/clock.ts";
import { UserError } from "../../lib/errors.ts";
import { exists } from "../../lib/files.ts";
import { columnsOf } from "../../lib/output.ts";
import { fold } from "../../lib/screen.ts";
import { duration } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { findJob } from "../../listener/control/find.ts";
import type { Run } from "../../listener/ledger/history.ts";
import { allRuns } from "../../listener/overview.ts";
import { isoTime, lastedMs, notesOn } from "./format.ts";

const FOLLOW_MS = 200;

export async function showLogs(
  { follow, json }: { follow: boolean; json: boolean },
  named: string | undefined,
  world: World,
): Promise<void> {
  const { clock, signal, stdout } = world;
  const home = homeOf(world);
  const id = jobIdFor(home, named);
  const latest = (): Run | undefined => allRuns(home).find(({ jobId }) => jobId === id);
  const columns = columnsOf(stdout);
  const shown = ({ at, text }: LogLine): string[] => {
    if (json) return [JSON.stringify({ job_id: id, line: text, time: isoTime(at) })];
    return fold(at ? `${new Date(at).toTimeString().slice(0, 8)} ` : "", text, columns);
  };

  using reader = new LogReader(home, id);
  let run = latest();
  if (run && !json) stdout.lines(fold(`${nameOf(run)}  `, run.title ?? run.kind, columns));
  while (!signal.aborted) {
    stdout.lines(reader.newLines().flatMap(shown));
    if (!follow || !run || run.outcome) break;
    await sleep(clock, FOLLOW_MS, signal);
    // Asked before reading, so that a run's last lines are never missed.
    run = latest();
  }
  if (!run || json) return;
  const tookMs = lastedMs(run, clock.now());
  const took = tookMs === undefined ? "" : ` ${run.outcome ? "after" : "for"} ${duration(tookMs)}`;
  const cost = run.costUsd === null ? "" : `, $${run.costUsd.toFixed(2)}`;
  stdout.lines([
    `${nameOf(run)} ${run.outcome ?? "running"}${took}${cost}`,
    ...notesOn(run).flatMap((note) => fold("  ", note, columns, 4)),
  ]);
}

/** A replay's log, and one that the Python client wrote, have no run in a ledger. */
function jobIdFor(home: string, named: string | undefined): string {
  if (named !== undefined && exists(jobFolder(home, named))) return named;
  const job = named === undefined ? undefined : findJob(home, named);
  const id = job ? job.run?.jobId : allRuns(home)[0]?.jobId;
  if (id) return id;
  throw new UserError(job ? `${nameOf(job)} has not run yet.` : "No job has run here yet.", {
    hint: "See papaya-agent status",
  });
}
