/**
 * What passes between the listener, which decides, and a job, which runs.
 *
 * @module
 */

import type { PapayaEvent } from "../papaya/events.ts";

export interface Job {
  /** Names its log. */
  readonly id: string;
  readonly event: PapayaEvent;
  readonly guidance: string;
  /** The id that its lease is held under. */
  readonly sessionId: string;
  /** From the last run on this subject. */
  readonly conversation: string | undefined;
  /** Stops the job. */
  readonly signal: AbortSignal;
  /** How long its processes get to leave before they are killed. */
  readonly graceMs: number;
  /** Told each process group that it starts. */
  onStart(pid: number): void;
  onConversation(id: string): void;
}

export interface JobResult {
  /** -1 if no program ran. */
  exitCode: number;
  /** It ended because its signal aborted, not by itself. */
  stopped?: boolean;
  /** Why it is not this machine's work. */
  declined?: string;
  /** Why any job would fail now. */
  unavailable?: string;
  summary?: string;
  costUsd?: number;
  directory?: string;
}

export interface RunningJob {
  /** Settles, never by rejecting, once all of the job's processes are gone. */
  readonly result: Promise<JobResult>;
  /** `beat` changes with each sign of life. `activity` is what it last said it was doing. */
  pulse(): { beat: number; activity: string | undefined };
}

export function jobIdOf(eventId: number): string {
  return `event-${eventId}`;
}
