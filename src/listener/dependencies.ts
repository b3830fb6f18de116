/**
 * All that the listener uses of the outside. It touches no clock, socket or process itself, so the
 * same code runs under the simulation in the tests.
 *
 * @module
 */

import type { Recipient } from "../agent/playbook.ts";
import type { JobHandle, JobSpec } from "../jobs/job.ts";
import type { TimeLimits } from "../jobs/watchdog.ts";
import type { Clock } from "../lib/clock.ts";
import type { PapayaEvent } from "../papaya/events.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Emit } from "./report/events.ts";
import type { Lane } from "./source.ts";

/** Times are in milliseconds, and 0 turns a limit off. */
export interface Limits extends TimeLimits {
  /** With none for `message`, messages take the slots for `work`. */
  readonly slots: Readonly<Record<Lane, number>>;
  readonly pollMs: number;
  /** Between looks at a pull request. */
  readonly followMs: number;
  readonly maxAgeMs: number;
}

/** What decides whether an event is this machine's work. */
export interface Policy {
  readonly recipient: Recipient;
  readonly maxAgeMs: number;
  /** The ids of those who may start a job here. Empty allows anyone. */
  readonly allowFrom: readonly string[];
  /** The agent's playbook as it is now. Rejects if Papaya has never given it. */
  playbook(): Promise<Readonly<Record<string, unknown>>>;
  /** Why `--match` and `--exclude` refuse the event, if they do. */
  filter?(event: PapayaEvent): Promise<string | undefined>;
}

export interface Dependencies {
  readonly clock: Clock;
  readonly ledger: Ledger;
  readonly limits: Limits;
  /** Whether to end when nothing is left to do. */
  readonly once: boolean;
  /** A bundled runner's name, or `command`. */
  readonly program: string;
  readonly emit: Emit;
  runJob(job: JobSpec): JobHandle;
  /** Stands before each job, and calls `start` only if it may run. */
  gate?(job: JobSpec, start: () => JobHandle): JobHandle;
}
