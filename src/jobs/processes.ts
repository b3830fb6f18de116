/**
 * The processes of one run. All of them stop together, and none outlives the run's lease.
 *
 * @module
 */

import type { Guardian } from "../lib/guardian.ts";
import { type ProcessOptions, runProcess } from "../lib/process.ts";
import type { JobSpec, StopReason } from "./job.ts";

export class JobProcesses {
  /** How many times they have printed something. */
  outputs = 0;
  /** For whoever else starts a process on the job's behalf. */
  readonly supervision:
    & Pick<ProcessOptions, "graceMs" | "guardian" | "onStart">
    & { signal: AbortSignal };
  readonly #stop = new AbortController();
  readonly #deadline: JobSpec["deadline"];
  #endedByItself = false;

  constructor({ deadline, onProcess }: JobSpec, guardian: Guardian) {
    this.#deadline = deadline;
    if (deadline) deadline.onExtended = () => guardian.update();
    this.supervision = {
      signal: this.#stop.signal,
      graceMs: deadline?.graceMs,
      onStart: onProcess,
      guardian: { watch: (group) => guardian.watch(group, deadline?.leftMs) },
    };
  }

  stop(reason: StopReason): void {
    this.#stop.abort(reason);
  }

  /** Why the run was stopped, unless it had ended by itself first. */
  get stopReason(): StopReason | undefined {
    return this.#endedByItself ? undefined : this.#stop.signal.reason;
  }

  /** Resolves with the exit status, once the program's whole tree has ended. */
  async run(options: ProcessOptions): Promise<number> {
    this.#endedByItself = false;
    this.#stop.signal.throwIfAborted();
    return await runProcess({
      ...options,
      ...this.supervision,
      onExit: () => {
        // So near the deadline it was the guardian that ended it, while we were suspended.
        if (this.#deadline && this.#deadline.leftMs() <= this.#deadline.graceMs) {
          this.stop("lease_lost");
        } else this.#endedByItself = true;
      },
      onOutput: (text, stream) => {
        this.outputs++;
        options.onOutput?.(text, stream);
      },
    });
  }
}
