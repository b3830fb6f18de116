/**
 * The listener's own words to people in Papaya.
 *
 * A subject's readers get fixed sentences. What a host or a command printed may hold a local path
 * or an account's details, and is for the machine's owner alone.
 *
 * @module
 */

import type { FinalFault, MachineFault } from "../../hosts/runner/runner.ts";
import type { JobResult, PassingFault } from "../../jobs/job.ts";
import { redact } from "../../lib/redact.ts";
import { clip, oneLine, printable, quoted } from "../../lib/text.ts";
import type { HeldBecause } from "./events.ts";

/** Why work is not getting done. */
export type Trouble =
  | MachineFault
  | FinalFault
  | "time_limit"
  | "stalled"
  | "gave_up"
  | "undelivered"
  | "stopped"
  | "cancelled"
  | HeldBecause;

const SEE_LOG = "papaya-agent jobs lists the run, and papaya-agent logs shows its output.";

/** `fix` is for the owner. Without one, the owner has nothing to do and is not told. */
const TROUBLES: Record<Trouble, { cause: string; fix?: string }> = {
  usage_limit: {
    cause: "the coding agent is at its usage limit",
    fix: "Work resumes when the limit resets.",
  },
  signed_out: {
    cause: "the coding agent is signed out",
    fix: "Sign in to it again on that machine.",
  },
  offline: { cause: "the model cannot be reached", fix: "Check that machine's network." },
  cannot_start: { cause: "jobs cannot start", fix: "Run papaya-agent doctor on that machine." },
  cost_limit: { cause: "the run reached its cost limit", fix: "Raise the limit, or ask for less." },
  refused: { cause: "the model refused the request", fix: SEE_LOG },
  failed: { cause: "the run failed", fix: SEE_LOG },
  time_limit: { cause: "the run reached its time limit", fix: "Raise --timeout, or ask for less." },
  stalled: { cause: "the run stopped making progress", fix: SEE_LOG },
  gave_up: { cause: "the run kept failing", fix: SEE_LOG },
  undelivered: {
    cause: "its commits could not be delivered",
    fix: "Run papaya-agent doctor on that machine.",
  },
  stopped: { cause: "the run was stopped" },
  cancelled: { cause: "the run was cancelled on the machine that had it" },
  busy: { cause: "the machine is busy with other work" },
  failing: { cause: "the machine cannot run jobs just now", fix: SEE_LOG },
  retrying: { cause: "its runs keep failing" },
  paused: { cause: "the machine has been paused" },
};

/** Papaya takes 10,000 characters in a result, and 4,000 in a message to the owner. */
const POST_LIMIT = 4500;
const DETAIL_LIMIT = 1500;

/** What stops a machine whose latest job met `fault`. */
export function machineTrouble(fault: PassingFault): Trouble {
  return Object.hasOwn(TROUBLES, fault) ? fault as MachineFault : "failing";
}

export function causeOf(trouble: Trouble): string {
  return TROUBLES[trouble].cause;
}

export function fixFor(trouble: Trouble): string | undefined {
  return TROUBLES[trouble].fix;
}

export function branchLine(branch: string): string {
  return `The commits are on the branch \`${branch}\`, on the machine that did the work.`;
}

/** A job chooses the names of its files. */
export function code(text: string): string {
  return `\`${oneLine(text.replaceAll("`", "'"), 200)}\``;
}

export function uncommittedLine({ paths, count }: NonNullable<JobResult["uncommitted"]>): string {
  const more = count > paths.length ? ` and ${count - paths.length} more` : "";
  return `I did not commit my changes to ${paths.map(code).join(", ")}${more}, so they are only ` +
    "on the machine that did the work. Reply if you want them committed.";
}

export function ownerNotice(news: string, detail: string | undefined, fix: string): string {
  const shown = detail?.trim() && quoted(clip(redact(detail), DETAIL_LIMIT));
  return postable([news, shown, fix].filter(Boolean).join("\n\n"));
}

/** Text with no credential and no mention in it. Paths in `directory` become relative. */
export function postable(text: string, directory?: string): string {
  const relative = directory ? text.replaceAll(`${directory}/`, "") : text;
  return clip(withoutMentions(redact(printable(relative)).trim()), POST_LIMIT).toWellFormed();
}

/** Puts a word joiner, which does not show, after the `@`. Code stays fit to be copied. */
function withoutMentions(text: string): string {
  const codeOrMention = /```[^]*?```|`[^`\n]+`|(?<![\p{L}\p{N}])@(?=[\p{L}\p{N}_[])/gu;
  return text.replace(codeOrMention, (found) => found === "@" ? "@\u2060" : found);
}

/** Whether `post` already holds `text`, however it is spaced. */
export function says(post: string | undefined, text: string): boolean {
  const plain = (words: string): string => words.replace(/\s+/g, " ").trim().toLowerCase();
  return post !== undefined && plain(post).includes(plain(text));
}
