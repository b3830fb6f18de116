/**
 * The listener's words about pushes and pull requests.
 *
 * @module
 */

import type { HoldBack } from "../../jobs/delivery/hold_back.ts";
import type { DeliveryOutcome } from "../../jobs/delivery/push.ts";
import { clip, quoted } from "../../lib/text.ts";
import type { DeliveryRecord, Wait } from "../ledger/deliveries.ts";
import type { PullRequestNews } from "./events.ts";
import { code } from "./wording.ts";

/** Each follows "the pull request". */
export const PULL_REQUEST_NEWS: Readonly<Record<PullRequestNews, string>> = {
  checks: "has a failing check",
  base_fails: "fails a check that its base fails too",
  conflict: "conflicts with its base",
  pushed_by_other: "has a commit that someone else pushed",
  passing: "passes its checks",
  merged: "was merged",
  closed: "was closed without being merged",
};

const WAITS: Readonly<Record<Wait, string>> = {
  checks: "checks failing",
  base_fails: "base failing",
  conflict: "conflict",
  pushed_by_other: "someone pushed",
};

export function heldBecause(held: HoldBack): string {
  switch (held.why) {
    case "foreign_commit":
      return `The commit ${held.commit.slice(0, 10)} is not on the remote, and no job made it.`;
    case "copied_commit":
      return `A commit is a copy of ${held.commit.slice(0, 10)}, which its author has not pushed.`;
    case "ci_change":
      return `A commit changes ${code(held.path)}, which defines CI. ` +
        "That needs `--allow-ci-changes` on the listener.";
    case "included_file":
      return `A commit holds ${code(held.path)}, which \`.worktreeinclude\` only lends to jobs.`;
    case "secret":
      return "A commit holds one of that machine's secrets.";
    case "submodule":
      return `The submodule ${code(held.path)} is at a commit that its own remote lacks.`;
    case "overwrite":
      return "Pushing would overwrite a commit that someone else pushed.";
    case "push_refused":
      return `The remote refused the push:\n${quoted(clip(held.said, 1000))}`;
    case "pull_request_refused":
      return `The branch is pushed, but its pull request was refused:\n${quoted(held.said)}`;
  }
}

/** `branch` is the one on this machine. */
export function deliveryLine(outcome: DeliveryOutcome, branch: string): string | undefined {
  switch (outcome.is) {
    case "unchanged":
      return undefined;
    case "pull_request":
      return `The commits are in the pull request ${outcome.link}`;
    case "pushed":
      return `I have pushed the branch ${code(outcome.branch)}${
        outcome.link ? `: ${outcome.link}` : "."
      }`;
    case "held":
      return `I could not deliver the branch ${code(branch)}, which is on the machine that did ` +
        `the work. ${heldBecause(outcome.held)}\n\nReply to have me go on.`;
  }
}

/** A few words for `jobs` and `status`. */
export function deliveryState(
  { held, ended, pull, delivered, follow }: DeliveryRecord,
): string {
  if (ended) return ended === "closed" ? "closed" : "merged";
  if (held) return "held back";
  if (pull === undefined) return delivered ? "pushed" : "not delivered";
  if (follow.waiting) return `needs a person, ${WAITS[follow.waiting]}`;
  if (!follow.checks) return "open";
  return follow.checks === "none" ? "open, no checks" : `open, checks ${follow.checks}`;
}
