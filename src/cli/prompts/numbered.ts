/**
 * Prompts as plain lines, for a script's piped answers and for terminals that cannot draw menus.
 *
 * @module
 */

import { isUserError, UserError } from "../../lib/errors.ts";
import type { Output } from "../../lib/output.ts";
import { oneLine } from "../../lib/text.ts";
import type { Choice, Prompter, Question } from "../../signin/prompter.ts";

export class NumberedPrompter implements Prompter {
  constructor(
    /** Gives `undefined` at the end of input. */
    private readonly readLine: () => Promise<string | undefined>,
    private readonly output: Output,
    readonly interactive: boolean,
  ) {}

  async ask<T>({ label, fallback, parse }: Question<T>): Promise<T> {
    while (true) {
      const answer = await this.#answerTo(fallback ? `${label} [${fallback}]` : label);
      if (answer === undefined) {
        throw new UserError(`The input ended before "${label}" was answered.`, {
          hint: "Run this in a terminal, or give the answers as flags (see --help).",
        });
      }
      try {
        return parse(answer.trim() || (fallback ?? ""));
      } catch (error) {
        if (!this.interactive || !isUserError(error)) throw error;
        this.output.line(error.message);
      }
    }
  }

  async secret(label: string): Promise<string> {
    return await this.#answerTo(label) ?? "";
  }

  pickOne<T>(label: string, choices: readonly Choice<T>[], current?: T): Promise<T> {
    return this.#pick(label, choices, current === undefined ? [] : [current], (picked) => {
      if (picked.length === 1) return picked[0]!;
      throw new UserError("Exactly one must be chosen.", { hint: "Give a single number." });
    });
  }

  pickMany<T>(
    label: string,
    choices: readonly Choice<T>[],
    fallback: readonly T[] = [],
  ): Promise<T[]> {
    return this.#pick(`${label} (numbers, or all)`, choices, fallback, (picked) => picked);
  }

  #pick<T, Result>(
    label: string,
    choices: readonly Choice<T>[],
    fallback: readonly T[],
    accept: (picked: T[]) => Result,
  ): Promise<Result> {
    this.output.lines(choices.map((choice, at) => `  ${at + 1}. ${oneLine(choice.label)}`));
    return this.ask({
      label,
      fallback: choices.flatMap(({ value }, at) => fallback.includes(value) ? at + 1 : []).join(
        ",",
      ),
      parse: (answer) => accept(pickedBy(answer, choices.map(({ value }) => value))),
    });
  }

  async #answerTo(prompt: string): Promise<string | undefined> {
    this.output.write(`${oneLine(prompt)}${prompt.endsWith("?") ? "" : ":"} `);
    const answer = await this.readLine();
    // A terminal echoes the Enter; a pipe does not.
    if (!this.interactive) this.output.line("");
    return answer;
  }
}

/** Reads `all`, or numbers from 1 with commas or spaces between them. */
function pickedBy<T>(answer: string, values: readonly T[]): T[] {
  if (answer.toLowerCase() === "all") return [...values];
  const picked = answer.split(/[\s,]+/).filter(Boolean).map((word) => {
    const value = /^\d+$/.test(word) ? values[Number(word) - 1] : undefined;
    if (value !== undefined) return value;
    const hint = `Give numbers from 1 to ${values.length}.`;
    throw new UserError(`"${word}" is not one of the choices.`, { hint });
  });
  return [...new Set(picked)];
}
