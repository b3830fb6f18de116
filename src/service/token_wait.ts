/**
 * What a service does instead of giving up when its token is rejected.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { type Clock, sleep } from "../lib/clock.ts";
import { TERMINATION_SIGNALS } from "../lib/platform.ts";

const LONGEST_WAIT_MS = 60_000;

/** `true` once `isAccepted` says so, and `false` if the service is stopped first. */
export async function tokenWorksAgain(
  isAccepted: (signal: AbortSignal) => Promise<boolean>,
  clock: Clock,
): Promise<boolean> {
  const stopped = new AbortController();
  const { signal } = stopped;
  for (const name of ["SIGINT", ...TERMINATION_SIGNALS] as const) {
    Deno.addSignalListener(name, () => stopped.abort());
  }
  for (let failures = 1; !signal.aborted; failures++) {
    await sleep(clock, backoffMs(failures, { longestMs: LONGEST_WAIT_MS }), signal);
    if (await isAccepted(signal).catch(() => false)) return !signal.aborted;
  }
  return false;
}
