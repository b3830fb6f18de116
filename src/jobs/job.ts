/**
 * What passes between the listener, which decides, and a job, which runs.
 *
 * @module
 */

import type { FinalFault, JobFault, MachineFault } from "../hosts/runner/runner.ts";
import { isOwnEvent, type PapayaEvent } from "../papaya/events.ts";
import type { DispatchedJob } from "../papaya/jobs_api.ts";
import type { DeliveryOutcome } from "./delivery/push.ts";
import type { Closing } from "./finish.ts";
import type { ExplainedDenial } from "./sandbox/denials.ts";
import type { Change } from "./worktrees/job_directory.ts";

/** What a job works on, as the history knows it. */
export interface Work {
  /** Names its log. */
  readonly jobId: string;
  readonly subject: string;
  readonly kind: string;
  /** What people call its subject, such as `ACME-88`. */
  readonly key: string | null;
  readonly title: string | null;
}

export type JobInput =
  /** `leaseId` is the id that the subject's lease is held under. */
  | {
    readonly event: PapayaEvent;
    readonly guidance: string;
    readonly leaseId: string;
    /** An earlier run on this event was cut short. */
    readonly resumed?: boolean;
    /** What has been said since, and no run has taken. */
    readonly messages?: readonly string[];
  }
  | { readonly dispatched: DispatchedJob };

/** The time that a job's lease leaves it. */
export interface Deadline {
  /** How long its processes get to leave before they are killed. */
  readonly graceMs: number;
  /** Until its processes must be gone, if the lease is not renewed. */
  leftMs(): number;
  onExtended?: () => void;
}

export interface Spent {
  readonly ms: number;
  readonly costUsd: number;
}

export interface JobSpec extends Work {
  readonly input: JobInput;
  /** From the last run on this subject. */
  readonly conversation: string | undefined;
  /** What its earlier runs have used of its limits. */
  readonly spent?: Spent;
  readonly deadline?: Deadline;
  /** A person takes the conversation over at this terminal. */
  readonly interactive?: true;
  /** What the prompt is to add, once it is known whose worktree the job has. */
  briefing?(checkout: string): Promise<string>;
  /** Told each process group that it starts. */
  onProcess?(pid: number): void;
  onDirectory?(directory: string): void;
  onConversation?(id: string): void;
}

/** Why the listener stopped a run. */
export type StopReason =
  | "shutdown"
  | "lease_lost"
  /** A person took the subject away. */
  | "taken_away"
  /** The lease was handed back, and the job then did not end. */
  | "given_back"
  /** Its item was closed or reassigned, or its instruction cancelled. */
  | "withdrawn"
  /** By `jobs cancel` and `jobs open`. */
  | "cancelled"
  | "opened"
  /** It had ended, but has follow-ups that it did not take. */
  | "followed_up"
  | "stalled"
  | "timed_out";

/** Faults that are found outside any host. They may be this job's own, and may pass. */
export type StartFault =
  | "failed_at_once"
  | "directory_unusable"
  | "bid_refused"
  | "listener_died"
  | "undelivered";

export type PassingFault = JobFault | MachineFault | StartFault;

export type Cause =
  | { readonly kind: "done" }
  /** It needs a person's answer, which will resume the conversation. */
  | { readonly kind: "question" }
  | { readonly kind: "not_ours" }
  | { readonly kind: "passing_fault"; readonly fault: PassingFault; readonly retryAt?: number }
  | { readonly kind: "final_fault"; readonly fault: FinalFault }
  | { readonly kind: "stopped"; readonly reason: StopReason };

export interface JobResult {
  readonly cause: Cause;
  /** -1 if no program ran. */
  readonly exitCode: number;
  /** The last words, the question, why it is not ours, or what went wrong. */
  readonly summary?: string;
  /** All that a dispatched command printed. */
  readonly output?: string;
  /** Whether it got somewhere, however it ended. */
  readonly progressed?: boolean;
  readonly costUsd?: number;
  readonly directory?: string;
  readonly conversation?: string;
  readonly denials?: readonly ExplainedDenial[];
  /** The subject's commits so far. */
  readonly change?: Change;
  /** The first few paths that a finished run left changed in its worktree, and how many it left. */
  readonly uncommitted?: { readonly paths: readonly string[]; readonly count: number };
  readonly delivery?: DeliveryOutcome;
  /** What it told its pass-through. */
  readonly closing?: Closing;
}

export interface Pulse {
  /** Changes with each sign of life. */
  readonly beat: number;
  /** What it last said it was doing. */
  readonly activity?: string;
  /** Whether it has given its own work item to someone else. */
  readonly reassigned?: boolean;
}

export interface JobHandle {
  /** Settles, never by rejecting, once all of the job's processes are gone. */
  readonly result: Promise<JobResult>;
  /** Safe to repeat: the first reason stands. */
  stop(reason: StopReason): void;
  /** False for a command. */
  readonly takesMessages: boolean;
  /** Resolves with whether the model was given the message. */
  send(text: string): Promise<boolean>;
  pulse(): Pulse;
}

export function jobIdOf(eventId: number): string {
  return isOwnEvent(eventId) ? `round${eventId}` : `event-${eventId}`;
}

export function eventIdOf(jobId: string): number | undefined {
  const digits = /^(?:event-(?=\d)|round(?=-))(-?\d+)$/.exec(jobId)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The one name that every screen gives a job. */
export function nameOf({ key, jobId }: Pick<Work, "key" | "jobId">): string {
  return key ?? jobId;
}
