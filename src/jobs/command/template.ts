/**
 * A user's command, with placeholders. No shell sees what they stand for.
 *
 * @module
 */

import { messageOf, usageError, UserError } from "../../lib/errors.ts";
import type { System } from "../../lib/path_syntax.ts";
import { basename, SYSTEM } from "../../lib/paths.ts";
import { isParsedByCmd, splitCommand } from "../../lib/shell.ts";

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

/** Throws for a command that would have cmd.exe parse a prompt. Its program is a full path. */
export function checkTemplate(words: readonly string[], system: System = SYSTEM): void {
  if (!isParsedByCmd(words[0]!, system) || !takesPrompt(words)) return;
  throw usageError(
    `${basename(words[0]!)} cannot be given {prompt}: cmd.exe would run parts of that text.`,
    "Leave {prompt} out and read the prompt from stdin, or name an .exe.",
  );
}

function takesPrompt(words: readonly string[]): boolean {
  return words.some((word) => word.includes("{prompt}"));
}

/**
 * Fills in the placeholders in one pass, so that a prompt that mentions one is left alone. The
 * prompt goes to stdin when no argument takes it.
 */
export function fillTemplate(
  words: readonly string[],
  values: Placeholders,
  system: System = SYSTEM,
): { argv: string[]; stdin: string | undefined } {
  const valueOf = (name: keyof Placeholders): string => {
    const value = values[name] ?? "";
    // The file's path is our own. The ids are not, and a batch file may use one without quotes.
    const isSafe = name === "runner_session_file" || !/["%!^&|<>()\r\n]/.test(value);
    if (isSafe || !isParsedByCmd(words[0]!, system)) return value;
    throw new UserError(`This job's {${name}} has characters that cmd.exe would act on.`, {
      hint: `Have the command read PAPAYA_${name.toUpperCase()} instead.`,
      code: "cannot_start",
    });
  };
  const argv = words.map((word) => {
    const filled = word.replace(PLACEHOLDER, (_, name) => valueOf(name))
      .replaceAll("\0", "");
    // Text that starts with a dash would be read as a flag.
    return filled.startsWith("-") && !word.startsWith("-") ? ` ${filled}` : filled;
  });
  return { argv, stdin: takesPrompt(words) ? undefined : values.prompt };
}
