/**
 * Prompts for a person at a terminal. They draw on stderr, so stdout can still be piped.
 *
 * @module
 */

import { stderr as output } from "node:process";
import * as clack from "@clack/prompts";
import { isUserError, UserError } from "../../lib/errors.ts";
import { oneLine } from "../../lib/text.ts";
import type { Choice, Prompter } from "../../signin/prompter.ts";

/** Longer lists scroll, and typing filters them. */
const SHORT_LIST = 8;

async function answer<T>(prompt: Promise<T | typeof clack.CANCEL_SYMBOL>): Promise<T> {
  const value = await prompt;
  if (value !== clack.CANCEL_SYMBOL) return value;
  throw new UserError("Cancelled.", { hint: "Run the command again to start over.", exitCode: 0 });
}

function menu(label: string, choices: readonly Choice<unknown>[]) {
  const options = choices.map((choice, value) => ({ value, label: oneLine(choice.label) }));
  return { message: oneLine(label), options, maxItems: SHORT_LIST, output };
}

export const menus: Omit<Prompter, "interactive"> = {
  async ask({ label, fallback = "", parse }) {
    const read = (typed = "") => parse(typed.trim() || fallback);
    const validate = (typed?: string): string | undefined => {
      try {
        read(typed);
      } catch (error) {
        if (isUserError(error)) return oneLine(error.message);
        throw error;
      }
    };
    const shown = { placeholder: oneLine(fallback), defaultValue: fallback };
    return read(await answer(clack.text({ message: oneLine(label), ...shown, validate, output })));
  },

  secret: (label) => answer(clack.password({ message: label, output })),

  async pickOne(label, choices, current) {
    const initialValue = Math.max(0, choices.findIndex(({ value }) => value === current));
    const list = { ...menu(label, choices), initialValue };
    const validate = (picked: unknown) => picked === undefined ? "Nothing matches." : undefined;
    const prompt = choices.length > SHORT_LIST
      ? clack.autocomplete({ ...list, validate })
      : clack.select(list);
    return choices[await answer(prompt)]!.value;
  },

  async pickMany(label, choices) {
    const picked = await answer(clack.multiselect({ ...menu(label, choices), required: false }));
    return picked.map((at) => choices[at]!.value);
  },
};
