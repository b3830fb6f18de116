/**
 * The status snapshot, from which Papaya's hosted agent answers questions about this machine.
 *
 * Anyone in the workspace may ask, so it holds no local path, none of a host's words, and nothing
 * of a conversation.
 *
 * @module
 */

import { timestamp } from "../../lib/clock.ts";
import { counted, oneLine } from "../../lib/text.ts";
import type { Run } from "../ledger/history.ts";
import { causeOf, fixFor, type Trouble } from "./wording.ts";

export const MOST_ROWS = 25;

export interface MachineState {
  listening: boolean;
  slots: number;
  waiting: number;
  /** Why jobs fail here, until one succeeds. */
  trouble?: { why: Trouble; since: number };
  /** Newest first. */
  runs: readonly Run[];
  questions: readonly { name: string; text: string; askedAt: number }[];
}

const KINDS = new Map([
  ["work_item", "A work item"],
  ["instruction", "An instruction"],
  ["thread", "A mention"],
  ["dm", "A direct message"],
]);

/** All of the snapshot but its time. */
export function snapshotOf(state: MachineState): Record<string, unknown> {
  const { listening, slots, waiting, trouble, runs, questions } = state;
  const running = runs.filter(({ outcome }) => outcome === null);
  const headline = !listening
    ? "The listener is not running."
    : trouble
    ? `Work waits because ${causeOf(trouble.why)}.`
    : "Ready for work.";
  const row = ({ subject, title }: Run): { ref: string; title: string } => ({
    ref: cut(subject, 200),
    title: cut(
      typeOf(subject) === "work_item" && title || KINDS.get(typeOf(subject)) || "A job",
      300,
    ),
  });
  return {
    summary: `${headline} ${counted(running.length, "job")} running, ${waiting} unfinished.`,
    capacity: { max_concurrent: slots, in_use: running.length },
    health: { state: listening && !trouble ? "ready" : "blocked", headline },
    in_flight: running.slice(0, MOST_ROWS).map((run) => {
      const kind = typeOf(run.subject) === "work_item" ? "work_item" : "machine_instruction";
      const about = run.key ? { kind, short_id: cut(run.key, 40), url: null } : null;
      return { ...row(run), phase: "running", since: timestamp(run.startedAt), about };
    }),
    needs_you: questions.map(({ name, text, askedAt }) => ({
      kind: "question",
      ref: cut(name, 200),
      text: cut(text, 500),
      how: "Comment on the work item.",
      since: timestamp(askedAt),
    })),
    blocked: !trouble ? [] : [{
      kind: "blocker",
      ref: "machine",
      text: headline,
      how: fixFor(trouble.why) ?? "The machine's owner has been told.",
      since: timestamp(trouble.since),
    }],
    recently_finished: runs.filter(({ outcome }) => outcome !== null).slice(0, 10).map((run) => ({
      ...row(run),
      outcome: run.outcome,
      url: null,
      at: timestamp(run.endedAt ?? run.startedAt),
    })),
  };
}

function typeOf(subject: string): string {
  return subject.split(":")[0]!;
}

/** Half the limit, which keeps any script within it however it is counted, and under 64 KiB in all. */
function cut(text: string, limit: number): string {
  return oneLine(text, limit / 2) || "-";
}
