/**
 * How a job says that it ended, and whether it has posted on its subject. Its pass-through writes
 * both, and the listener reads them once the job is gone.
 *
 * @module
 */

import * as z from "zod/mini";
import { tryParse } from "../lib/json.ts";
import { onDemand } from "../lib/schema.ts";
import { clip, printable } from "../lib/text.ts";
import { readNote, writeNote } from "./files.ts";

export const FINISH_TOOL = "papaya_finish";
export const OUTCOMES = ["done", "question", "blocked", "nothing_to_do"] as const;
/** With a title, this much fits in a note whatever its script. */
export const SUMMARY_LIMIT = 4000;

const finishSchema = onDemand(() =>
  z.object({
    outcome: z.enum(OUTCOMES),
    summary: z.string(),
    /** One line that names the change, as a pull request's title would. */
    title: z.optional(z.string()),
    /** The model's word that one of its own posts says the same. */
    already_posted: z.optional(z.boolean()),
  })
);

export type Finish = z.infer<ReturnType<typeof finishSchema>>;

export interface Closing {
  /** Absent if the job did not call the tool. */
  finish?: Finish;
  /** Its latest post on its subject, if it made any. */
  lastPost?: string;
}

/** `path` is the job's `PAPAYA_FINISH_FILE`. */
export function readClosing(path: string): Closing {
  return {
    finish: finishSchema().safeParse(tryParse(readNote(path)?.text ?? "")).data,
    lastPost: readNote(postPath(path))?.text,
  };
}

/** Whether a job has stopped to wait for a person. */
export function needsPerson(finish: Finish | undefined): boolean {
  return finish?.outcome === "question" || finish?.outcome === "blocked";
}

export function saveFinish(path: string, finish: Finish): void {
  writeNote(path, JSON.stringify(finish));
}

export function savePost(path: string, text: string): void {
  writeNote(postPath(path), clip(printable(text), SUMMARY_LIMIT));
}

/** The job has changed its own work item's owner, which is no reason to stop it. */
export function saveReassigned(path: string): void {
  writeNote(`${path}.reassigned`, "");
}

export function hasReassigned(path: string): boolean {
  return readNote(`${path}.reassigned`) !== undefined;
}

function postPath(finishPath: string): string {
  return `${finishPath}.posted`;
}
