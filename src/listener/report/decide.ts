/**
 * What people are told about an event's work. Nothing here sends or stores anything.
 *
 * @module
 */

import { INSTRUCTION_KIND } from "../../agent/playbook.ts";
import { valueAt } from "../../lib/json.ts";
import { redact } from "../../lib/redact.ts";
import { fileSafe, oneLine } from "../../lib/text.ts";
import { destinationOf } from "../../papaya/destination.ts";
import { isOwnEvent, type PapayaEvent, textAt } from "../../papaya/events.ts";
import type { Milestone } from "../../papaya/reports_api.ts";
import { workOf } from "../ledger/history.ts";
import { deliveryLine, PULL_REQUEST_NEWS } from "./delivery_wording.ts";
import type { News, Problem } from "./news.ts";
import type { Post } from "./post.ts";
import type { Memory } from "./subjects.ts";
import { type Verdict, verdictOf } from "./verdict.ts";
import { branchLine, causeOf, fixFor, ownerNotice, postable, uncommittedLine } from "./wording.ts";

/** More than this with no word from a person may be two agents answering each other. */
const MOST_POSTS = 3;

/** The work waits for nobody any more. */
const SETTLED: Memory = { left: undefined, question: undefined };

const TO_REVIEW = { from: ["todo", "in_progress"], to: "review" };

/** What to do about some news, before it is fitted to the subject. */
interface Plan {
  text?: string;
  status?: { from: string[]; to: string };
  milestone?: { name: Milestone; text: string };
  /** It closes an instruction. */
  result?: { status: "done" | "failed"; text: string };
  remember?: Memory;
}

/** `bundled` is false for a user's command, which sets statuses itself if it wants any. */
export function decide(
  event: PapayaEvent,
  news: News,
  before: Memory,
  bundled: boolean,
): { posts: Post[]; memory: Memory } {
  const memory = heard(event, news, before);
  const plan = planFor(event, news, memory, bundled);
  const count = memory.posts?.count ?? 0;
  // Following a pull request has limits of its own, and answers people on GitHub.
  const counts = !isOwnEvent(event.id);
  const muted = counts && count >= MOST_POSTS;
  const posts = fitted(event, muted ? { status: plan.status, result: plan.result } : plan, memory);

  if (news.what === "failed") posts.push(...problemNotice(news, event));
  if (muted && plan.text) {
    const why = `No person has answered my last ${MOST_POSTS} posts on ${nameOf(event)}.`;
    const text = ownerNotice(why, plan.text, "I make no more there until one does.");
    posts.push({ type: "owner", text, key: `muted-${fileSafe(event.subject ?? "")}` });
  }
  const eventId = Math.max(event.id, memory.posts?.eventId ?? 0);
  const spoke = posts.some(({ type }) => type === "reply");
  const counted = spoke && counts ? { count: count + 1, eventId } : memory.posts;
  return { posts, memory: { ...memory, ...plan.remember, posts: counted } };
}

/** The owner's message about a problem, if they can do anything about it. */
export function problemNotice({ why, detail }: Problem, event?: PapayaEvent): Post[] {
  const fix = fixFor(why);
  if (!fix) return [];
  const cause = causeOf(why);
  const where = event ? `I could not finish ${nameOf(event)}` : "A machine of yours has paused";
  const text = ownerNotice(`${where}: ${cause}.`, detail?.replace(`${cause}: `, ""), fix);
  // One fault that stops many jobs is one message.
  const instance = event && detail ? redact(detail).slice(-80) : "";
  return [{ type: "owner", text, key: fileSafe(`${why}-${instance}`) }];
}

export function lostClaimNotice(jobId: string): Post {
  const news = `Dispatched job ${jobId} did not run here: the answer to my claim was lost.`;
  const text = ownerNotice(news, undefined, "If no other machine ran it, dispatch it again.");
  return { type: "owner", text, key: `claim-${jobId}` };
}

function nameOf(event: PapayaEvent): string {
  const { key, subject } = workOf(event);
  return oneLine(key ?? subject, 80);
}

/** The memory once the event and its commits are taken into account. */
function heard(event: PapayaEvent, { branch: name }: News, memory: Memory): Memory {
  const task = valueAt(event.payload, "machine_task");
  // With no origin, a milestone would be one more comment on the item.
  const taskId = !task ? memory.taskId : valueAt(task, "origin") ? textAt(task, "id") : undefined;
  const byPerson = textAt(event.envelope, "actor", "type") !== "agent";
  const fresh = byPerson && event.id > (memory.posts?.eventId ?? 0);
  const branch = name && name !== memory.branch?.name ? { name, told: false } : memory.branch;
  return { ...memory, taskId, posts: fresh ? undefined : memory.posts, branch };
}

function planFor(event: PapayaEvent, news: News, memory: Memory, bundled: boolean): Plan {
  const assigned = event.kind === "work_item.assigned";
  const owed = assigned || event.kind === INSTRUCTION_KIND ||
    event.kind === "work_item.comment" && memory.left !== undefined;
  const withBranch = (text: string): string =>
    memory.branch ? `${text}\n\n${postable(branchLine(memory.branch.name))}` : text;
  // A command that asked through the tool left its item blocked, which it will not undo itself.
  const setsStatus = bundled || memory.left === "blocked";
  const putBack = owed ? { from: ["in_progress"], to: "todo" } : undefined;
  const unfinished = (text: string): Plan => ({
    text,
    status: putBack,
    milestone: { name: "blocked", text },
    result: { status: "failed", text },
  });

  switch (news.what) {
    case "started": {
      const from = assigned ? ["todo", "blocked", "changes_requested", "review"] : [memory.left!];
      return {
        status: setsStatus && owed ? { from, to: "in_progress" } : undefined,
        milestone: owed ? { name: "picked_up", text: "I have started on this." } : undefined,
      };
    }
    case "finished": {
      const verdict = verdictOf(news.closing, bundled ? news.lastWords : undefined, owed);
      const reports = bundled || news.closing.finish !== undefined || isNew(news.delivery);
      return reports
        ? planForVerdict(event, news, verdict, memory, owed)
        : { ...planForCommand(event, news, owed), status: setsStatus ? TO_REVIEW : undefined };
    }
    case "failed": {
      const again = "Reply to have me try again.";
      const plan = unfinished(
        withBranch(`I could not finish this: ${causeOf(news.why)}. ${again}`),
      );
      return { ...plan, remember: { left: owed ? "todo" : undefined, question: undefined } };
    }
    case "interrupted":
      return {};
    case "declined":
      return { status: setsStatus ? putBack : undefined, remember: SETTLED };
    case "held":
      return { text: `This is waiting because ${causeOf(news.why)}. I will go on when I can.` };
    case "handed_back": {
      const text = withBranch(`I am handing this back, because ${causeOf(news.why)}.`);
      // A result would close an instruction that another machine could still take.
      return { ...unfinished(text), result: undefined, remember: SETTLED };
    }
    case "reassigned": {
      if (!event.subject?.startsWith("work_item:")) return {};
      const text =
        "This was given to someone else while my machine was away. My work so far is kept.";
      return { text: withBranch(text), remember: SETTLED };
    }
    case "pull_request":
      return planForPullRequest(news);
  }
}

type Finished = Extract<News, { what: "finished" }>;

function isNew(delivery: Finished["delivery"]): boolean {
  return delivery !== undefined && delivery.is !== "unchanged";
}

function planForPullRequest({ link, news }: Extract<News, { what: "pull_request" }>): Plan {
  const text = postable(`The pull request ${link} ${PULL_REQUEST_NEWS[news]}.`);
  if (news === "passing") return {};
  if (news === "closed") return { text };
  if (news === "merged") {
    return { text, milestone: { name: "done", text }, remember: { ...SETTLED, branch: undefined } };
  }
  return { text: `${text} I am leaving that to a person for now.` };
}

/** A command that succeeded speaks for itself, unless somebody would otherwise wait for ever. */
function planForCommand(event: PapayaEvent, { closing }: Finished, owed: boolean): Plan {
  const text = "This is finished.";
  return {
    text: event.kind === INSTRUCTION_KIND && closing.lastPost === undefined ? text : undefined,
    milestone: owed ? { name: "done", text } : undefined,
    result: { status: "done", text },
    remember: SETTLED,
  };
}

function planForVerdict(
  event: PapayaEvent,
  { closing, branch, directory, delivery, uncommitted }: Finished,
  { outcome, summary, unsaid }: Verdict,
  memory: Memory,
  owed: boolean,
): Plan {
  const nothing = isNew(delivery) ? "" : "The run ended with nothing to report.";
  const said = summary ?? closing.lastPost ?? nothing;
  const account = postable(said, directory);
  const silent = owed && summary === undefined && closing.lastPost === undefined;
  const words = unsaid || silent ? account : undefined;
  const named = branch && (!memory.branch?.told || words && outcome === "done");
  const where = delivery ? deliveryLine(delivery, branch!) : named && branchLine(branch);
  const line = where ? postable(where) : undefined;
  const isBlocked = outcome === "blocked" || delivery?.is === "held";
  const left = outcome === "done" && uncommitted && postable(uncommittedLine(uncommitted));
  const text = [words, line, left].filter(Boolean).join("\n\n") || undefined;
  const whole = [account, line, left].filter(Boolean).join("\n\n");
  const result: Plan["result"] = { status: isBlocked ? "failed" : "done", text: whole };
  const told = line ? { branch: { name: branch!, told: true } } : {};

  if (outcome === "question" || isBlocked) {
    // A question in a conversation is not for the whole workspace to see in the snapshot.
    const onItem = event.subject?.startsWith("work_item:");
    const question = onItem
      ? { name: nameOf(event), text: oneLine(delivery && line || account, 500) }
      : undefined;
    return {
      text,
      status: { from: ["todo", "in_progress", "changes_requested", "review"], to: "blocked" },
      milestone: { name: "blocked", text: whole },
      result,
      remember: { ...told, left: "blocked", question },
    };
  }
  if (outcome === "nothing_to_do" && memory.left && event.kind === "work_item.comment") {
    // The comment was no answer, so the item goes back to waiting, without a word.
    return { status: { from: ["in_progress"], to: memory.left } };
  }
  const reworked = branch ? { from: ["changes_requested"], to: "review" } : undefined;
  // A round may deliver what an earlier job was blocked on.
  const from = [...TO_REVIEW.from, "changes_requested", ...memory.left ? [memory.left] : []];
  return {
    text,
    status: isNew(delivery) ? { from, to: "review" } : owed ? TO_REVIEW : reworked,
    milestone: owed || isNew(delivery)
      ? { name: branch ? "delivered" : "done", text: whole }
      : undefined,
    result,
    remember: { ...told, ...SETTLED },
  };
}

/** The posts that carry out `plan` on this kind of subject, in the order of sending. */
function fitted(event: PapayaEvent, plan: Plan, { taskId }: Memory): Post[] {
  const destination = destinationOf(event);
  const { text, status, milestone, result } = plan;
  const posts: Post[] = [];
  const addMilestone = (id: string | undefined): void => {
    if (!id || !milestone) return;
    posts.push({ type: "milestone", taskId: id, milestone: milestone.name, text: milestone.text });
  };

  if (event.kind !== INSTRUCTION_KIND) {
    if (destination?.to === "task") addMilestone(destination.taskId);
    if (!destination || destination.to === "task") return posts;
    if (text) posts.push({ type: "reply", destination, text });
    if (destination.to !== "work_item") return posts;
    if (status) posts.push({ type: "status", itemId: destination.itemId, ...status });
    addMilestone(taskId);
    return posts;
  }

  const instruction = textAt(event.payload, "instruction_id") ?? event.subject!.split(":")[1]!;
  if (destination?.to === "task") addMilestone(destination.taskId);
  else if (milestone?.name === "picked_up") addMilestone(taskId);
  else if (destination && text) {
    const kind = event.payload.intent === undefined ? undefined : result ? "final" : "progress";
    posts.push({ type: "reply", destination, text, kind, instruction });
  }
  if (result) posts.push({ type: "result", instruction, destination, ...result });
  return posts;
}
