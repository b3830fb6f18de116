/**
 * A user's command, with placeholders. No shell ever sees it.
 *
 * @module
 */

import { messageOf, usageError } from "../../lib/errors.ts";
import { splitCommand } from "../../lib/shell.ts";

const PLACEHOLDER =
  /\{(prompt|job_id|runner_session_key|runner_session_id|runner_session_file|work_item_id)\}/g;

export interface Placeholders {
  prompt: string;
  job_id: string;
  runner_session_key?: string;
  runner_session_id?: string;
  runner_session_file?: string;
  work_item_id?: string;
}

export function commandWords(command: string | readonly string[]): string[] {
  const hint = "Give a program and its arguments, quoted as for a shell.";
  let words: string[];
  try {
    words = typeof command === "string" ? splitCommand(command) : [...command];
  } catch (error) {
    throw usageError(`The command cannot be split into words (${messageOf(error)}).`, hint);
  }
  if (!words[0]) throw usageError("The command is empty.", hint);
  return words;
}

/**
 * Fills in the placeholders in one pass, so that a prompt that mentions one is left alone. The
 * prompt goes to stdin when no argument takes it.
 */
export function fillTemplate(
  words: readonly string[],
  values: Placeholders,
): { argv: string[]; stdin: string | undefined } {
  const argv = words.map((word) => {
    const filled = word.replace(PLACEHOLDER, (_, name: keyof Placeholders) => values[name] ?? "")
      .replaceAll("\0", "");
    // Text that starts with a dash would be read as a flag.
    return filled.startsWith("-") && !word.startsWith("-") ? ` ${filled}` : filled;
  });
  const inArguments = words.some((word) => word.includes("{prompt}"));
  return { argv, stdin: inArguments ? undefined : values.prompt };
}
