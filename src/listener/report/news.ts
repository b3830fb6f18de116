/**
 * Which of the listener's events are news to the people who asked for the work.
 *
 * @module
 */

import type { DeliveryOutcome } from "../../jobs/delivery/push.ts";
import type { Closing } from "../../jobs/finish.ts";
import type { JobResult, StopReason } from "../../jobs/job.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import type { Fate } from "../retry_policy.ts";
import { detailOf } from "./detail.ts";
import type { ListenerEvent, PullRequestNews } from "./events.ts";
import type { Trouble } from "./wording.ts";

/** `detail` may name anything on the machine, and goes only to its owner. */
export interface Problem {
  why: Trouble;
  detail?: string;
}

/** `branch` is given only if the subject has commits. */
export type News =
  & { branch?: string }
  & (
    | { what: "started" }
    | {
      what: "finished";
      closing: Closing;
      lastWords?: string;
      directory?: string;
      delivery?: DeliveryOutcome;
      uncommitted?: JobResult["uncommitted"];
    }
    | { what: "failed" } & Problem
    /** It will be tried again, which is nobody's concern. */
    | { what: "interrupted" }
    /** It is not ours. Papaya tells of that itself. */
    | { what: "declined" }
    /** It is still ours and has long been waiting, or we give it up for that reason. */
    | { what: "held" | "handed_back"; why: Trouble }
    /** Papaya gave it to someone else while we were away. */
    | { what: "reassigned" }
    | { what: "pull_request"; link: string; news: PullRequestNews }
  );

/** Where there is no trouble, the run resumes or the work is no longer ours to speak of. */
const STOPS: Readonly<Record<StopReason, Trouble | undefined>> = {
  timed_out: "time_limit",
  stalled: "stalled",
  taken_away: "stopped",
  cancelled: "cancelled",
  withdrawn: undefined,
  opened: undefined,
  followed_up: undefined,
  given_back: undefined,
  shutdown: undefined,
  lease_lost: undefined,
};

export function newsOf(heard: ListenerEvent): { event: PapayaEvent; news: News } | undefined {
  switch (heard.type) {
    case "job_started":
    case "job_ended": {
      if (!("event" in heard.job.input)) return undefined;
      const news = "result" in heard
        ? endOf(heard.result, heard.fate)
        : { what: "started" as const };
      return { event: heard.job.input.event, news };
    }
    case "attempt_failed":
      return { event: heard.event, news: endOf(heard.result, heard.fate) };
    case "held": {
      const what = heard.handedBack ? "handed_back" : "held";
      return { event: heard.event, news: { what, why: heard.why } };
    }
    case "reassigned":
      return { event: heard.event, news: { what: "reassigned" } };
    case "pull_request": {
      const { event, link, news } = heard;
      return { event, news: { what: "pull_request", link, news } };
    }
    default:
      return undefined;
  }
}

function endOf(result: JobResult, fate: Fate): News {
  const { cause, change, closing = {}, summary, directory, delivery, uncommitted } = result;
  const branch = change?.commits ? change.branch : undefined;
  const failed = (why: Trouble): News => ({
    what: "failed",
    why,
    detail: detailOf(result),
    branch,
  });
  if (fate.next === "retry") return { what: "interrupted", branch };
  switch (cause.kind) {
    case "done":
    case "question":
      return {
        what: "finished",
        closing,
        lastWords: summary,
        branch,
        directory,
        delivery,
        uncommitted,
      };
    case "not_ours":
      return { what: "declined" };
    case "passing_fault":
      return failed(cause.fault === "undelivered" ? "undelivered" : "gave_up");
    case "final_fault":
      return failed(cause.fault);
    case "stopped": {
      const why = STOPS[cause.reason];
      return why ? failed(why) : { what: "interrupted", branch };
    }
  }
}
