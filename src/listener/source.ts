/**
 * Where jobs come from: the event stream, the queue of dispatched jobs, or a replay.
 *
 * @module
 */

import type { JobHandle, JobResult, JobSpec } from "../jobs/job.ts";
import type { Fate, Standing } from "./retry_policy.ts";

/** Each has slots of its own, so that its work never waits for a long job in another. */
export type Lane = "work" | "instruction" | "message" | "dispatched";

/** One try at one piece of work. The scheduler calls its methods in this order. */
export interface Claim {
  /** Takes the work. `undefined` if it is not to run now. `draining` cuts the waiting short. */
  acquire(draining: AbortSignal): Promise<JobSpec | undefined>;
  /** From now on the claim may stop the job, as when its lease is lost. */
  started?(job: JobHandle): void;
  /** May find that the work is not over after all. */
  review?(result: JobResult, draining: AbortSignal): Promise<JobResult>;
  standing(): Standing;
  /** Comes before any write to the ledger, which a full disk can fail. */
  ended(result: JobResult, fate: Fate, tookMs: number): void;
  /** Writes the end down, inside the transaction that ends the run in the history. */
  settle?(result: JobResult, fate: Fate): void;
  /** Always called, once the job's processes are gone and its slot is free. */
  release(): Promise<void> | void;
}

export interface Source {
  /** Works in the background until `ended` aborts, which is after the last claim's release. */
  run(ended: AbortSignal): Promise<void>;
  /** The next piece of work for a free slot. */
  claim(lane: Lane): Claim | undefined;
  /** Called after the slots have been filled. Returns how long until more may be ready. */
  tick(): number;
  /** For `--once`: whether it may have more work in a moment. */
  expectsMore(): boolean;
  /** Its work that has not run, such as "2 events". */
  waiting(): string | undefined;
  /** Ends a job that is not running. Returns whether it had one of that id. */
  cancel?(jobId: string): boolean;
  /** Asks Papaya for news now. */
  ring(): void;
}
