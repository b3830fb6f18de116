/**
 * Which job a person means: by its id, its item's key, or the start of its subject.
 *
 * @module
 */

import { jobIdOf, type Work } from "../../jobs/job.ts";
import { UserError } from "../../lib/errors.ts";
import { isLocked } from "../../lib/lock.ts";
import { oneLine } from "../../lib/text.ts";
import { type Run, workOf } from "../ledger/history.ts";
import { Ledger, ledgerPaths, listenerLockPath } from "../ledger/ledger.ts";

export interface FoundJob extends Work {
  readonly state: "running" | "waiting" | "ended";
  readonly ledgerPath: string;
  /** The latest run on its subject, or of this job if it was named by its id. */
  readonly run: Run | undefined;
}

/** Of one subject's jobs, the likeliest come first. */
const STATES = ["running", "waiting", "ended"];
const WAITING_SEARCHED = 2000;

function jobsIn(ledgerPath: string): FoundJob[] {
  using ledger = new Ledger(ledgerPath);
  const listenerAlive = isLocked(listenerLockPath(ledgerPath));
  return ledger.transaction(() => {
    const runs = ledger.history.recent();
    const waiting = ledger.queue.list(WAITING_SEARCHED).map(({ id, subject }): FoundJob => {
      const run = runs.find((each) => each.subject === subject);
      return {
        ...workOf(ledger.queue.event(id)),
        state: "waiting",
        ledgerPath,
        run,
      };
    });
    return [
      ...runs.map((run): FoundJob => {
        const state = listenerAlive && !run.outcome ? "running" : "ended";
        return { ...run, state, ledgerPath, run };
      }),
      ...waiting,
    ];
  });
}

/** The jobs that `name` fits, by the first way of naming that fits any. */
export function jobsNamed<Job extends Work>(jobs: readonly Job[], name: string): Job[] {
  const lower = name.toLowerCase();
  const ways: ((job: Job) => boolean)[] = [
    ({ jobId }) => jobId === name || (/^\d+$/.test(name) && jobId === jobIdOf(Number(name))),
    ({ key }) => key?.toLowerCase() === lower,
    ({ subject }) =>
      name !== "" && [subject, subject.replace(/^\w+:/, "")].some((each) => each.startsWith(lower)),
    ({ jobId, kind }) => name !== "" && kind === "dispatched" && jobId.startsWith(name),
  ];
  return ways.map((fits) => jobs.filter(fits)).find((found) => found.length) ?? [];
}

export function findJob(home: string, name: string): FoundJob {
  const found = jobsNamed(ledgerPaths(home).flatMap(jobsIn), name).sort((a, b) =>
    STATES.indexOf(a.state) - STATES.indexOf(b.state) ||
    (a.state === "ended" ? b.run!.startedAt - a.run!.startedAt : 0)
  );
  const subjects = [...new Map(found.map((job) => [job.subject, job])).values()];
  if (subjects.length === 1) return found[0]!;
  const shown = JSON.stringify(oneLine(name, 80));
  if (!subjects.length) {
    throw new UserError(`There is no job ${shown}.`, {
      hint: "See papaya-agent jobs",
      code: "job_not_found",
    });
  }
  const names = subjects.slice(0, 5).map(({ key, subject }) => oneLine(key ?? subject, 60));
  throw new UserError(`${shown} fits ${subjects.length} subjects.`, {
    hint: `Name one, such as ${names.join(", ")}`,
    code: "job_ambiguous",
  });
}
