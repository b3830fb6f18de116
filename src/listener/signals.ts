import { HAS_PROCESS_GROUPS, TERMINATION_SIGNALS } from "../lib/platform.ts";
import type { Emit } from "./report/events.ts";

export interface Shutdown {
  /** Take no more work. */
  readonly draining: AbortSignal;
  /** Stop the work under way too. Never aborts before `draining`. */
  readonly stopping: AbortSignal;
  drain(): void;
  stop(): void;
}

/** The first Ctrl-C drains; the second, or SIGTERM, stops. */
export function shutdownOnSignals(emit: Emit, runningJobs: () => number): Shutdown {
  const [draining, stopping] = [new AbortController(), new AbortController()];
  const drain = (): void => draining.abort();
  const stop = (): void => {
    drain();
    stopping.abort();
  };
  const stopAloud = (): void => {
    if (runningJobs() && !stopping.signal.aborted) emit({ type: "signal", effect: "stopping" });
    stop();
  };

  Deno.addSignalListener("SIGINT", () => {
    if (draining.signal.aborted) return stopAloud();
    if (runningJobs()) emit({ type: "signal", effect: "draining" });
    drain();
  });
  for (const signal of TERMINATION_SIGNALS) {
    // Handling SIGHUP would undo `nohup`, which also takes the terminal away.
    if (signal !== "SIGHUP" || Deno.stderr.isTerminal()) Deno.addSignalListener(signal, stopAloud);
  }
  if (HAS_PROCESS_GROUPS) {
    Deno.addSignalListener("SIGTSTP", () => {
      emit({ type: "signal", effect: "suspend_refused" });
    });
  }
  return { draining: draining.signal, stopping: stopping.signal, drain, stop };
}
