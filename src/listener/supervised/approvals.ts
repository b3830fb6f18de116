/**
 * The gate before each job of a supervised listener. Nothing starts without an `allow`.
 *
 * A job that waits has a handle like one that runs, so its lease is renewed, and losing the lease
 * or a shutdown reaches it in the usual way.
 *
 * @module
 */

import type { JobHandle, JobResult, JobSpec, StopReason } from "../../jobs/job.ts";
import type { Clock } from "../../lib/clock.ts";

export type Denial = "denied" | "timeout" | "invalid_message";

export interface Gated {
  readonly job: JobSpec;
  readonly handle: JobHandle;
  /** Present until it is decided or stopped. */
  decide?: (decision: "allowed" | Denial) => void;
}

export interface GateOptions {
  readonly clock: Clock;
  readonly timeoutMs: number;
  start(): JobHandle;
  onSkipped(why: Denial | StopReason): void;
}

export function gated(job: JobSpec, { clock, timeoutMs, start, onSkipped }: GateOptions): Gated {
  const result = Promise.withResolvers<JobResult>();
  let running: JobHandle | undefined;
  const endWait = (): void => {
    cancelTimeout();
    gate.decide = undefined;
  };
  const gate: Gated = {
    job,
    decide(decision) {
      endWait();
      if (decision === "allowed") return result.resolve((running = start()).result);
      onSkipped(decision);
      result.resolve({
        cause: { kind: "not_ours" },
        exitCode: -1,
        summary: `Not approved (${decision})`,
      });
    },
    handle: {
      result: result.promise,
      stop(reason) {
        if (!gate.decide) return running?.stop(reason);
        endWait();
        onSkipped(reason);
        result.resolve({ cause: { kind: "stopped", reason }, exitCode: -1 });
      },
      // A comment that steered the job would be work that nobody allowed. It is asked for afterwards.
      takesMessages: false,
      send: () => Promise.resolve(false),
      pulse: () => running?.pulse() ?? { beat: 0 },
    },
  };
  const cancelTimeout = clock.after(timeoutMs, () => gate.decide?.("timeout"));
  return gate;
}
