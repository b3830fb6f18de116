/**
 * All that the listener uses of the outside. It touches no clock, socket or process itself, so the
 * same code runs under the simulation in the tests.
 *
 * @module
 */

import type { Recipient } from "../agent/playbook.ts";
import type { Job, RunningJob } from "../jobs/job.ts";
import type { Clock } from "../lib/clock.ts";
import type { AgentApi } from "../papaya/agent_api.ts";
import type { PapayaEvent } from "../papaya/events.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Lane } from "./ledger/queue.ts";

/** `note` is for what needs nobody's attention, such as an event that was not ours. */
export type Tone = "note" | "info" | "good" | "warning";

export type Say = (tone: Tone, message: string) => void;

/** In milliseconds, 0 turns a limit off. */
export interface Limits {
  readonly slots: Readonly<Record<Lane, number>>;
  readonly pollMs: number;
  readonly maxAgeMs: number;
  readonly stallAfterMs: number;
  readonly stallGraceMs: number;
  readonly runMs: number;
}

/** What decides whether an event is this machine's work. */
export interface Policy {
  readonly recipient: Recipient;
  readonly maxAgeMs: number;
  /** The ids of those who may start a job here. Empty allows anyone. */
  readonly allowFrom: readonly string[];
  /** The agent's playbook as it is now. */
  playbook(): Promise<Readonly<Record<string, unknown>>>;
  /** Why `--match` and `--exclude` refuse the event, if they do. */
  filter?(event: PapayaEvent): Promise<string | undefined>;
}

/**
 * Whether a live session on this machine is expected to answer an event, or has answered it under
 * a lease that was taken for another.
 */
export type SessionClaim = "expected" | "answered" | undefined;

export interface Dependencies {
  readonly api: AgentApi;
  readonly clock: Clock;
  readonly ledger: Ledger;
  readonly limits: Limits;
  readonly policy: Policy;
  /** A bundled runner's name, or `command`. */
  readonly worker: string;
  readonly say: Say;
  startJob(job: Job): RunningJob;
  /** Waits a while for the processes of a dead listener's job, and says whether they are gone. */
  abandonedJobEnds(lease: { sessionId: string; pid: number }): Promise<boolean>;
  saveCursor(cursor: number): Promise<void>;
  sessionClaim?(event: PapayaEvent): SessionClaim;
  /** Told when the machine has woken from sleep. */
  onWake?(): void;
}
