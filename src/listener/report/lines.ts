/**
 * The console's words for each of the listener's events.
 *
 * @module
 */

import { type JobResult, type JobSpec, nameOf, type Work } from "../../jobs/job.ts";
import { reachLine } from "../../jobs/sandbox/briefing.ts";
import { messageOf } from "../../lib/errors.ts";
import { counted, duration, oneLine } from "../../lib/text.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import { workOf } from "../ledger/history.ts";
import { type Fate, outcomeOf } from "../retry_policy.ts";
import { heldBecause, PULL_REQUEST_NEWS } from "./delivery_wording.ts";
import { detailOf } from "./detail.ts";
import type { HeldBecause, ListenerEvent, Request } from "./events.ts";

/** `note` is for what needs nobody's attention, such as an event that was not ours. */
export type Tone = "note" | "info" | "good" | "warning";
export type Line = readonly [Tone, string];

const REQUESTS: Readonly<Record<Request, Line>> = {
  pull: ["warning", "pull events"],
  ack: ["note", "ack"],
  reserve: ["warning", "reserve"],
  renew: ["warning", "renew"],
  release: ["warning", "release"],
  declare: ["warning", "declare this listener"],
  hand_back: ["warning", "hand work items back"],
  fetch_jobs: ["warning", "fetch jobs"],
  heartbeat: ["note", "send the heartbeat of job"],
  report: ["warning", "report on"],
  snapshot: ["note", "send the status snapshot"],
};

const SIGNALS = {
  draining: "finishing the running jobs; press Ctrl-C again to stop them",
  stopping: "stopping the running jobs",
  suspend_refused: "a suspended listener could not keep its leases; use Ctrl-C to stop it",
};

const HELD: Readonly<Record<HeldBecause, string>> = {
  busy: "every slot is taken",
  failing: "every run fails",
  retrying: "its runs fail",
  paused: "the listener is paused",
};

/** The start of every line about an event that is no job here. */
export function about(event: PapayaEvent, news: string): string {
  return `event=${event.id} ${news}: ${event.kind} ${event.subject ?? ""}`;
}

/** The start of every line about a job. */
function aboutJob(work: Work, news: string): string {
  return `${nameOf(work)} ${news}: ${work.title ?? work.kind}`;
}

function fateLines(name: string, fate: Fate): Line[] {
  if (fate.next === "end") return fate.gaveUp ? [["warning", `${name} is given up`]] : [];
  if (!fate.delayMs) return [];
  return [["info", `${name} will be tried again in ${duration(fate.delayMs)}`]];
}

function commitLines(name: string, { change, delivery }: JobResult): Line[] {
  if (delivery?.is === "pull_request") {
    return [["good", `${name} has its commits in ${delivery.link}`]];
  }
  if (delivery?.is === "pushed") return [["good", `${name} is pushed to ${delivery.branch}`]];
  const local: Line[] = change ? [["info", `${name} has its commits on ${change.branch}`]] : [];
  if (delivery?.is !== "held") return local;
  return [...local, ["warning", `${name} is held back. ${oneLine(heldBecause(delivery.held))}`]];
}

function uncommittedLines(name: string, { uncommitted }: JobResult): Line[] {
  if (!uncommitted) return [];
  const what = counted(uncommitted.count, "change");
  return [["warning", `${name} left ${what} uncommitted, which jobs diff shows`]];
}

function endLines(job: JobSpec, result: JobResult, fate: Fate, tookMs: number): Line[] {
  const outcome = outcomeOf(result.cause);
  const detail = outcome === "succeeded" ? "" : oneLine(detailOf(result), 300);
  const why = detail && ` (${detail})`;
  if (outcome === "declined") return [["info", `harness declined ${job.subject}${why}`]];
  const tone = outcome === "succeeded" ? "good" : outcome === "asked" ? "info" : "warning";
  return [
    [tone, `${nameOf(job)} ${outcome} after ${duration(tookMs)}${why}`],
    ...commitLines(nameOf(job), result),
    ...uncommittedLines(nameOf(job), result),
    ...fateLines(nameOf(job), fate),
  ];
}

export function linesOf(news: ListenerEvent): Line[] {
  const one = (tone: Tone, text: string): Line[] => [[tone, text]];
  switch (news.type) {
    case "listening": {
      const { agent, program, directories, worktrees } = news;
      return [
        ["info", `listening as @${agent}, running ${program} in ${directories.join(", ")}`],
        ...worktrees ? one("info", `each subject gets a git worktree in ${worktrees}`) : [],
      ];
    }
    case "in_place":
      return one("warning", "jobs get no worktree, and change the files in that folder itself");
    case "confined":
      return one(news.confinement.sandbox ? "info" : "warning", reachLine(news.confinement));
    case "worktree_left":
      return one("warning", `left the worktree ${news.path} as it is: ${messageOf(news.error)}`);
    case "listening_for_jobs":
      return one("info", `listening for dispatched jobs as @${news.agents.join(", @")}`);
    case "polls_too_seldom":
      return one(
        "warning",
        `a poll every ${duration(news.pollMs)} takes this machine off call: Papaya gives work ` +
          "only to a listener that pulled in the last 90s",
      );
    case "signal":
      return one("info", SIGNALS[news.effect]);
    case "agent_dropped":
      return one("warning", news.message);
    case "handed_back":
      return one("info", `handed back ${counted(news.count, "work item")}`);
    case "stopped": {
      const left = `; ${counted(news.waiting, "event")} will wait for the next start`;
      return one("info", `stopped${news.waiting ? left : ""}`);
    }
    case "ledger_set_aside":
      return one("warning", `set a damaged ledger aside: ${news.path}`);
    case "cursor_damaged": {
      const from = news.resumesFrom === "ack" ? "Papaya's last ack" : "the ledger";
      return one("warning", `the cursor file is damaged, so reading resumes from ${from}`);
    }
    case "recovering":
      return one("info", `taking up ${counted(news.leases, "lease")} from the last run`);
    case "job_abandoned":
      return one(
        "warning",
        `process group ${news.pid} may still be working on ${news.subject}: its lease stays`,
      );
    case "clock_set_back":
      return one("info", `the clock was set back by ${duration(news.ms)}`);
    case "woke":
      return one("info", `woke after ${duration(news.sleptMs)} asleep`);
    case "breaker_opened":
      return one("warning", `paused for ${duration(news.ms)}, and work will wait: ${news.reason}`);
    case "request_failed": {
      const [tone, action] = REQUESTS[news.request];
      const retry = news.retryInMs === undefined ? "" : `, retry in ${duration(news.retryInMs)}`;
      const what = [action, news.about].filter(Boolean).join(" ");
      return one(tone, `could not ${what}${retry}: ${messageOf(news.error)}`);
    }
    case "pulled":
    case "doorbell":
      return [];
    case "pulling_again":
      return one("good", "Papaya is answering again");
    case "event_unusable":
      return one("warning", `event=${news.id} passed over: it ${news.reason}`);
    case "envelope_damaged": {
      const fate = news.restored ? "was read from Papaya again" : "is set aside";
      return one(
        "warning",
        `event=${news.eventId} was damaged on disk, and ${fate}: ${news.subject}`,
      );
    }
    case "passed_over":
      return one(
        "info",
        `passed over ${counted(news.count, "event")} older than this connection; ` +
          `--from-event ${news.firstId} replays`,
      );
    case "skipped":
      return one("note", about(news.event, news.reason));
    case "postponed": {
      const rate = `waits ${duration(news.ms)} (its subject has run too often in this hour)`;
      const why = news.why === "rate" ? rate : "left to a live session for now";
      return one("note", about(news.event, why));
    }
    case "outbid":
      return one("note", about(news.event, `held by ${news.holder ?? "another session"}`));
    case "rebid":
      return one("info", `event=${news.eventId} re-bid on ${news.subject} after ${news.after}`);
    case "dropped": {
      const why = news.why === "taken_away" ? "a person took it away" : "it was handed back";
      return one("info", `dropped ${counted(news.count, "event")} on ${news.subject}: ${why}`);
    }
    case "already_finished":
      return one("note", `event=${news.eventId} already finished: ${news.subject}`);
    case "reserved":
      return one("note", aboutJob(workOf(news.event), "reserved while it waits"));
    case "held": {
      const what = `${news.handedBack ? "handed back after" : "has waited"} ${
        duration(news.heldMs)
      }`;
      return one("warning", aboutJob(workOf(news.event), `${what} (${HELD[news.why]})`));
    }
    case "reassigned":
      return one(
        "warning",
        aboutJob(workOf(news.event), "now someone else's, and its work so far is kept"),
      );
    case "steered": {
      const taken = news.event ? "a comment" : "a follow-up";
      return one("info", `${nameOf(workOf(news.into))} took ${taken} into its run`);
    }
    case "delivering": {
      const where = news.repository ? ` in ${news.repository}` : "";
      const how = news.pulls ? ", with a draft pull request" : "";
      return one(
        "info",
        `work${where} starts from ${news.remote}/${news.base}, and is pushed when done${how}`,
      );
    }
    case "base_stale":
      return one("warning", `starting from the base as last fetched: ${messageOf(news.error)}`);
    case "pull_request": {
      const tone = news.news === "passing" || news.news === "merged" ? "good" : "info";
      const name = nameOf(workOf(news.event));
      return one(tone, `${name}: ${news.link} ${PULL_REQUEST_NEWS[news.news]}`);
    }
    case "follow_failed":
      return one(
        "warning",
        `could not follow the pull request of ${news.subject}: ${messageOf(news.error)}`,
      );
    case "paused":
      return one(
        "info",
        news.paused ? "paused: no work is taken until papaya-agent resume" : "resumed",
      );
    case "job_refused":
      return one(
        "warning",
        `left a job unclaimed: its id "${oneLine(news.id, 80)}" is not a plain name`,
      );
    case "claim_lost":
      return one("warning", `${news.id} did not run here: the answer to its claim was lost`);
    case "reports_kept":
      return one("warning", `${counted(news.count, "report")} kept for the next start`);
    case "report_dropped": {
      const reason = news.reason ? `: ${oneLine(news.reason, 300)}` : "";
      return one("warning", `${news.about} ${news.what} ${news.why}${reason}`);
    }
    case "report_unsaved":
      return one("warning", `a report could not be put on disk: ${messageOf(news.error)}`);
    case "job_started":
      return one("info", aboutJob(news.job, "started"));
    case "job_quiet":
      return one(
        "warning",
        `${nameOf(news.job)} has been quiet for ${duration(news.quietMs)}; ` +
          `it will be stopped in ${duration(news.graceMs)}`,
      );
    case "job_active":
      return one("info", `${nameOf(news.job)} is active again`);
    case "job_ended":
      return endLines(news.job, news.result, news.fate, news.tookMs);
    case "attempt_failed":
      if (news.result.cause.kind === "stopped") {
        return one("info", aboutJob(workOf(news.event), "cancelled"));
      }
      return [
        [
          "warning",
          `${nameOf(workOf(news.event))} failed (${oneLine(detailOf(news.result), 300)})`,
        ],
        ...fateLines(nameOf(workOf(news.event)), news.fate),
      ];
    case "job_activity":
    case "job_output":
      return [];
  }
}
