/**
 * Watches a running job: tells Papaya what it is doing, and notices when it has gone quiet.
 *
 * @module
 */

import type { RunningJob } from "./job.ts";
import { sleep } from "../lib/clock.ts";
import { duration } from "../lib/text.ts";
import type { Dependencies } from "../listener/dependencies.ts";

/** Also the least time that Papaya wants between two reports. */
const TICK_MS = 4000;

/** Resolves with the reason to stop the job, or with nothing once `signal` aborts. */
export async function watchJob(
  job: RunningJob,
  subject: string,
  { api, clock, limits, say }: Dependencies,
  signal: AbortSignal,
): Promise<"stalled" | "timed_out" | undefined> {
  const { stallAfterMs, stallGraceMs, runMs } = limits;
  const tickMs = Math.min(TICK_MS, stallAfterMs / 2 || Infinity, runMs / 2 || Infinity);
  // Time is counted in ticks, so that neither sleep nor a change of the clock uses a job's limits up.
  let [ranMs, quietMs] = [0, 0];
  let lastBeat: number | undefined;
  let reported = { activity: "", atMs: -Infinity };
  let warnedAtMs: number | undefined;

  while (true) {
    await sleep(clock, tickMs, signal);
    if (signal.aborted) return undefined;
    const { beat, activity } = job.pulse();
    ranMs += tickMs;
    quietMs = beat === lastBeat ? quietMs + tickMs : 0;
    lastBeat = beat;
    if (runMs && ranMs >= runMs) return "timed_out";

    if (!stallAfterMs || quietMs < stallAfterMs) {
      if (warnedAtMs !== undefined) say("info", `${subject} is active again`);
      warnedAtMs = undefined;
    } else if (warnedAtMs === undefined) {
      warnedAtMs = ranMs;
      const then = `it will be stopped in ${duration(stallGraceMs)}`;
      say("warning", `${subject} has been quiet for ${duration(quietMs)}; ${then}`);
    }
    if (warnedAtMs !== undefined && ranMs - warnedAtMs >= stallGraceMs) return "stalled";

    if (activity && activity !== reported.activity && ranMs - reported.atMs >= TICK_MS) {
      reported = { activity, atMs: ranMs };
      // A status that Papaya misses is no reason to disturb the job.
      api.reportActivity(subject, activity, { timeoutMs: TICK_MS }).catch(() => {});
    }
  }
}
