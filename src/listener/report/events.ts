/**
 * All that a listener has to tell. Whoever hears these puts them into words.
 *
 * `job_ended`, `attempt_failed`, `held`, `reassigned` and `pull_request` are emitted inside the
 * transaction that records them, so what a subscriber writes to the ledger is saved with them or
 * not at all.
 *
 * @module
 */

import type { Confinement } from "../../hosts/runner/confinement.ts";
import type { JobResult, JobSpec } from "../../jobs/job.ts";
import type { WatchdogEvent } from "../../jobs/watchdog.ts";
import type { UnusableEvent } from "../../papaya/event_page.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import type { Wait } from "../ledger/deliveries.ts";
import type { Fate } from "../retry_policy.ts";

export type PullRequestNews = Wait | "passing" | "merged" | "closed";

/** What was being asked of Papaya. */
export type Request =
  | "pull"
  | "ack"
  | "reserve"
  | "renew"
  | "release"
  | "declare"
  | "hand_back"
  | "fetch_jobs"
  | "heartbeat"
  | "report"
  | "snapshot";

export type ListenerEvent =
  | { type: "listening"; agent: string; program: string; directories: string[]; worktrees?: string }
  /** Claude Code or Codex gets no worktree. */
  | { type: "in_place" }
  | { type: "confined"; confinement: Confinement }
  | { type: "listening_for_jobs"; agents: string[] }
  | { type: "polls_too_seldom"; pollMs: number }
  | { type: "signal"; effect: "draining" | "stopping" | "suspend_refused" }
  | { type: "agent_dropped"; message: string }
  | { type: "handed_back"; count: number }
  | { type: "stopped"; waiting: number }
  | { type: "ledger_set_aside"; path: string }
  | { type: "worktree_left"; path: string; error: unknown }
  | { type: "cursor_damaged"; resumesFrom: "ack" | "ledger" }
  | { type: "recovering"; leases: number }
  | { type: "job_abandoned"; pid: number; subject: string }
  | { type: "clock_set_back"; ms: number }
  | { type: "woke"; sleptMs: number }
  | { type: "breaker_opened"; ms: number; reason: string }
  /** `about` is a subject, or a dispatched job's id. Without `retryInMs` there is no retry. */
  | { type: "request_failed"; request: Request; about?: string; error: unknown; retryInMs?: number }
  | { type: "pulling_again" }
  /** The first pull has worked, or the first after a failure. */
  | { type: "pulled" }
  | { type: "doorbell"; open: boolean }
  | { type: "passed_over"; count: number; firstId: number }
  | (UnusableEvent & { type: "event_unusable" })
  /** Unless it was `restored` from the stream, it is set aside and does not run. */
  | { type: "envelope_damaged"; eventId: number; subject: string; restored: boolean }
  | { type: "skipped"; event: PapayaEvent; reason: string }
  | { type: "postponed"; event: PapayaEvent; why: "live_session" | "rate"; ms: number }
  | { type: "outbid"; event: PapayaEvent; holder: string | undefined }
  | { type: "rebid"; eventId: number; subject: string; after: string }
  | { type: "dropped"; subject: string; count: number; why: "taken_away" | "handed_back" }
  | { type: "already_finished"; eventId: number; subject: string }
  /** It waits for a slot, and is reserved so that Papaya does not give it away. */
  | { type: "reserved"; event: PapayaEvent }
  /** It has been ours for long without running. At `handedBack` it is given up. */
  | { type: "held"; event: PapayaEvent; heldMs: number; why: HeldBecause; handedBack: boolean }
  /** Papaya has given work that we began to someone else. */
  | { type: "reassigned"; event: PapayaEvent }
  /** The job on `into` has taken a comment, or without `event` a follow-up. */
  | { type: "steered"; event: PapayaEvent | undefined; into: PapayaEvent }
  /** `repository` is named only if there are several. */
  | { type: "delivering"; repository?: string; remote: string; base: string; pulls: boolean }
  /** A worktree starts from the base as it was last fetched. */
  | { type: "base_stale"; error: unknown }
  /** `event` is one of our own, and says whose pull request it is. */
  | { type: "pull_request"; event: PapayaEvent; link: string; news: PullRequestNews }
  | { type: "follow_failed"; subject: string; error: unknown }
  | { type: "paused"; paused: boolean }
  | { type: "job_refused"; id: string }
  /** A dispatched job may be claimed for this machine, which never learned its prompt. */
  | { type: "claim_lost"; id: string }
  | { type: "reports_kept"; count: number }
  /** It will not be tried again. `withheld`: an agent's rule denies it. */
  | {
    type: "report_dropped";
    about: string;
    what: string;
    why: "refused" | "uncertain" | "withheld" | "damaged";
    reason?: string;
  }
  | { type: "report_unsaved"; error: unknown }
  | { type: "job_started"; job: JobSpec }
  /** The job's log has made the lines harmless. */
  | { type: "job_output"; jobId: string; lines: string[] }
  | (WatchdogEvent & { job: JobSpec })
  | { type: "job_ended"; job: JobSpec; result: JobResult; fate: Fate; tookMs: number }
  /** An event failed with no run to end: its bid was refused, the listener died, or it was cancelled. */
  | { type: "attempt_failed"; event: PapayaEvent; result: JobResult; fate: Fate };

/** `failing`: every run fails, as at a usage limit. `retrying`: its own runs do. */
export type HeldBecause = "busy" | "failing" | "retrying" | "paused";

export type Emit = (event: ListenerEvent) => void;
