/**
 * The tool that a job finishes with, and the note of what it has posted on its subject. From the
 * two, the listener knows what is left to tell the person.
 *
 * @module
 */

import * as z from "zod/mini";
import type { ContextSource } from "../../agent/context.ts";
import {
  FINISH_TOOL,
  OUTCOMES,
  saveFinish,
  savePost,
  saveReassigned,
  SUMMARY_LIMIT,
} from "../../jobs/finish.ts";
import { UserError } from "../../lib/errors.ts";
import { readText } from "../../lib/files.ts";
import { tryParse } from "../../lib/json.ts";
import { length, oneLine, printable } from "../../lib/text.ts";
import { defineTool, described, optional } from "../../lib/tool.ts";
import { asToolCall, destinationOf } from "../../papaya/destination.ts";
import { eventOf, type PapayaEvent, textAt } from "../../papaya/events.ts";
import { dataOf, eventKeys, isWrite, writeKeys } from "../../sessions/routing/keys.ts";
import type { Extension, LocalTool, ToolCall } from "./extension.ts";
import type { Fields } from "./message.ts";

const TITLE_LIMIT = 120;

export function jobClosing(
  finishFile: string,
  eventFile: string,
  context: ContextSource,
): { tool: LocalTool; observe: Extension["observe"] } {
  const event = (): PapayaEvent | undefined => eventOf(tryParse(readText(eventFile) ?? ""));
  return {
    tool: finishTool(finishFile, (summary) => {
      const known = event();
      const destination = known && destinationOf(known);
      if (!destination) return Promise.resolve(undefined);
      const { name, input } = asToolCall(destination, summary);
      return context.denial("tools/call", name, () => input);
    }),
    // deno-lint-ignore require-await -- the note is written before the host has its answer.
    async observe(call, result) {
      const text = result && isWrite(call.name) && textPostedOn(event(), call, result);
      if (text) savePost(finishFile, text);
      if (result && isWrite(call.name) && reassigns(event(), call, result)) {
        saveReassigned(finishFile);
      }
    },
  };
}

function finishTool(
  path: string,
  denialOf: (summary: string) => Promise<string | undefined>,
): LocalTool {
  return defineTool({
    name: FINISH_TOOL,
    description: "End this job. The summary is posted for you where the work was asked for, and " +
      "the work item's status is set. In a worktree, commit your changes first.",
    input: {
      outcome: described(
        z.enum(OUTCOMES),
        "question: you need an answer to go on. blocked: a person must do something first.",
      ),
      summary: described(
        z.string(),
        "For the person: what you did and how you checked it, or the question, or what you need.",
      ),
      title: optional(z.string(), "If you changed code, one line fit for a pull request's title."),
      already_posted: optional(z.boolean(), "True if you have posted this yourself already."),
    },
    async run(input) {
      const summary = printable(input.summary).trim();
      const problem = !summary
        ? "The summary is empty."
        : length(summary) > SUMMARY_LIMIT
        ? `The summary is over ${SUMMARY_LIMIT} characters.`
        : await denialOf(summary);
      if (problem) throw new UserError(problem, { hint: "Mend the summary and call again." });
      const title = oneLine(input.title ?? "", TITLE_LIMIT) || undefined;
      saveFinish(path, { ...input, summary, title });
      return "Noted. Stop now, and change or post nothing more.";
    },
  });
}

function reassigns(
  event: PapayaEvent | undefined,
  { name, input }: ToolCall,
  result: Fields,
): boolean {
  const data = name === "patch_work_item" && dataOf(result);
  return !!event && !!data && Object.keys(input).some((field) => /owner|assign/.test(field)) &&
    writeKeys(name, input, data).some((key) => eventKeys(event).includes(key));
}

/** What a call said, if it succeeded and was made where the event's answer belongs. */
function textPostedOn(
  event: PapayaEvent | undefined,
  { name, input }: ToolCall,
  result: Fields,
): string | undefined {
  const data = dataOf(result);
  if (!event || !data || /^(patch|update)_/.test(name)) return undefined;
  const destination = destinationOf(event);
  const ours = destination && asToolCall(destination, "");
  // A post elsewhere in a thread's channel is no answer in the thread.
  const there = (ours ? writeKeys(ours.name, ours.input, {}) : [])
    .filter((key) => !key.startsWith("dmchannel:"));
  const keys = [...eventKeys(event), ...there];
  if (!writeKeys(name, input, data).some((key) => keys.includes(key))) return undefined;
  return ["content", "body", "text"].map((field) => textAt(input, field)).find(Boolean);
}
