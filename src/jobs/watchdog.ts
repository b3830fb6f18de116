/**
 * Watches a running job, and stops it when it has gone quiet or run too long.
 *
 * @module
 */

import { type Clock, sleep } from "../lib/clock.ts";
import type { JobHandle } from "./job.ts";

/** In milliseconds. 0 turns a limit off. */
export interface TimeLimits {
  readonly stallAfterMs: number;
  readonly stallGraceMs: number;
  readonly runMs: number;
}

export type WatchdogEvent =
  | { type: "job_quiet"; quietMs: number; graceMs: number }
  | { type: "job_active" }
  | { type: "job_activity"; activity: string };

/** Also the least time that Papaya wants between two reports of activity. */
const TICK_MS = 4000;

/** Resolves when the job has ended. */
export async function watchJob(
  job: JobHandle,
  { stallAfterMs, stallGraceMs, runMs }: TimeLimits,
  clock: Clock,
  emit: (event: WatchdogEvent) => void,
): Promise<void> {
  const ended = new AbortController();
  job.result.then(() => ended.abort());
  const tickMs = Math.min(TICK_MS, stallAfterMs / 2 || Infinity, runMs / 2 || Infinity);
  // Time is counted in ticks, so that neither sleep nor a change of the clock uses a job's limits up.
  let [ranMs, quietMs] = [0, 0];
  let lastBeat: number | undefined;
  let reported = { activity: "", atMs: -Infinity };
  let warnedAtMs: number | undefined;

  while (true) {
    await sleep(clock, tickMs, ended.signal);
    if (ended.signal.aborted) return;
    const { beat, activity } = job.pulse();
    ranMs += tickMs;
    quietMs = beat === lastBeat ? quietMs + tickMs : 0;
    lastBeat = beat;
    if (runMs && ranMs >= runMs) return job.stop("timed_out");

    if (!stallAfterMs || quietMs < stallAfterMs) {
      if (warnedAtMs !== undefined) emit({ type: "job_active" });
      warnedAtMs = undefined;
    } else if (warnedAtMs === undefined) {
      warnedAtMs = ranMs;
      emit({ type: "job_quiet", quietMs, graceMs: stallGraceMs });
    }
    if (warnedAtMs !== undefined && ranMs - warnedAtMs >= stallGraceMs) return job.stop("stalled");

    if (activity && activity !== reported.activity && ranMs - reported.atMs >= TICK_MS) {
      reported = { activity, atMs: ranMs };
      emit({ type: "job_activity", activity });
    }
  }
}
