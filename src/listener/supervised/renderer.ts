/**
 * The listener's events as the messages of the host protocol, version 1.
 *
 * @module
 */

import { type Cause, jobIdOf, type JobSpec } from "../../jobs/job.ts";
import { jobLogPaths } from "../../jobs/logs/log.ts";
import { type Clock, timestamp } from "../../lib/clock.ts";
import { messageOf } from "../../lib/errors.ts";
import type { ListenerEvent } from "../report/events.ts";

export type Message = { readonly type: string } & Readonly<Record<string, unknown>>;

export function failure(code: string, message: string, more: object = {}): Message {
  return { type: "error", code, message, fatal: false, ...more };
}

/** Of an event that is skipped before anyone is asked. The protocol has no word for the others. */
const SKIPPED =
  /^(?:skipped \()?(stale|answered elsewhere|handled in papaya|not routed here|held elsewhere)/;
const SIGNALS = ["claude_hooks", "harness_stdout_stderr"];

function outcomeOf(cause: Cause): string {
  if (cause.kind === "done" || cause.kind === "question") return "succeeded";
  if (cause.kind === "not_ours") return "declined";
  if (cause.kind !== "stopped" || cause.reason === "timed_out") return "failed";
  return cause.reason === "stalled"
    ? "stalled"
    : cause.reason === "given_back"
    ? "handed_back"
    : "cancelled";
}

export class Renderer {
  readonly #running = new Map<string, { startedAt: number; quietSince?: string }>();
  readonly #link = { pulled: false, socket: false, problem: "" };
  #status = "";

  constructor(private readonly home: string, private readonly clock: Clock) {}

  /** Only a change is told. */
  status(phase: string, detail?: string): Message[] {
    const before = this.#status;
    // The socket may close a moment after the end.
    if (before.startsWith("idle")) return [];
    this.#status = `${phase} ${detail}`;
    return before === this.#status ? [] : [{ type: "status", phase, detail }];
  }

  messagesOf(news: ListenerEvent): Message[] {
    switch (news.type) {
      case "listening":
        return this.status("connecting");
      case "pulled":
        return this.#linked({ pulled: true, problem: "" });
      case "doorbell":
        return this.#linked({ socket: news.open });
      case "request_failed": {
        const message = messageOf(news.error);
        if (news.request === "hand_back") return [failure("hand_back_failed", message)];
        if (news.request !== "pull") return [];
        return [failure("pull_failed", message), ...this.#linked({ problem: message })];
      }
      case "skipped": {
        const job_id = jobIdOf(news.event.id);
        if (news.reason === "meant for another agent") {
          return [failure("identity_mismatch", "The event is for another agent.", { job_id })];
        }
        const reason = SKIPPED.exec(news.reason)?.[1]?.replaceAll(" ", "_");
        return reason ? [{ type: "job.skipped", job_id, reason }] : [];
      }
      case "handed_back":
        return [{
          type: "hand_back.result",
          subject: null,
          handed_back: news.count > 0,
          released_run: false,
        }];
      default:
        return "job" in news ? this.#ofJob(news) : [];
    }
  }

  #linked(change: object): Message[] {
    const { pulled, socket, problem } = Object.assign(this.#link, change);
    if (problem) return this.status("error", problem);
    return this.status(!pulled ? "connecting" : socket ? "listening" : "connected");
  }

  #ofJob(news: Extract<ListenerEvent, { job: JobSpec }>): Message[] {
    const job_id = news.job.jobId;
    const now = this.clock.now();
    const log_path = jobLogPaths(this.home, job_id).current;
    if (news.type === "job_started") {
      this.#running.set(job_id, { startedAt: now });
      return [{ type: "job.started", job_id, log_path }];
    }
    const run = this.#running.get(job_id);
    // A job that was never allowed has been told of as skipped.
    if (!run) return [];
    if (news.type === "job_quiet") {
      const last_activity_at = run.quietSince = timestamp(now - news.quietMs);
      return [{
        type: "job.stalled",
        job_id,
        last_activity_at,
        signals_consulted: SIGNALS,
        grace_seconds: news.graceMs / 1000,
      }];
    }
    if (news.type === "job_active") {
      return [{ type: "job.stall_cleared", job_id, last_activity_at: timestamp(now) }];
    }
    if (news.type !== "job_ended") return [];
    this.#running.delete(job_id);
    const { cause, exitCode, summary = "" } = news.result;
    const outcome = outcomeOf(cause);
    const outside = "working_directory_outside_root";
    return [
      ...exitCode === -1 && summary.startsWith(outside)
        ? [failure(outside, summary, { job_id })]
        : [],
      {
        type: "job.finished",
        job_id,
        outcome,
        exit_code: exitCode,
        duration_seconds: Math.round((now - run.startedAt) / 100) / 10,
        log_path,
        declined_reason: outcome === "declined" ? summary : null,
        last_activity_at: outcome === "stalled" ? run.quietSince : null,
        signals_consulted: outcome === "stalled" ? SIGNALS : null,
      },
    ];
  }
}
