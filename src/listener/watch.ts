/**
 * Watches a running job: tells Papaya what it is doing, and notices when it has gone quiet.
 *
 * @module
 */

import type { RunningJob } from "../jobs/job.ts";
import { sleep } from "../lib/clock.ts";
import { duration } from "../lib/text.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { Parts } from "./parts.ts";

/** Also the least time that Papaya wants between two reports. */
const TICK_MS = 4000;

/** Resolves with the reason to stop the job, or with nothing once `signal` aborts. */
export async function watchJob(
  job: RunningJob,
  subject: string,
  { api, clock, limits, say }: Parts,
  signal: AbortSignal,
): Promise<"stalled" | "timed_out" | undefined> {
  const { stallAfterMs, stallGraceMs, runMs } = limits;
  const tickMs = Math.min(TICK_MS, stallAfterMs / 2 || Infinity, runMs / 2 || Infinity);
  const startedAt = clock.now();
  let reported = { activity: "", at: -Infinity };
  let warnedAt: number | undefined;

  while (true) {
    await sleep(clock, tickMs, signal);
    if (signal.aborted) return undefined;
    const now = clock.now();
    const { at, activity } = job.pulse();
    if (runMs && now - startedAt >= runMs) return "timed_out";

    if (!stallAfterMs || now - at < stallAfterMs) {
      if (warnedAt !== undefined) say("info", `${subject} is active again`);
      warnedAt = undefined;
    } else if (warnedAt === undefined) {
      warnedAt = now;
      const then = `it will be stopped in ${duration(stallGraceMs)}`;
      say("warning", `${subject} has been quiet for ${duration(now - at)}; ${then}`);
    }
    if (warnedAt !== undefined && now - warnedAt >= stallGraceMs) return "stalled";

    if (activity && activity !== reported.activity && now - reported.at >= TICK_MS) {
      reported = { activity, at: now };
      await api.reportActivity(subject, activity, { timeoutMs: TICK_MS }).catch((error) => {
        if (!isApiError(error)) throw error;
      });
    }
  }
}
