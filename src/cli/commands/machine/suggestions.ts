/**
 * What may come next on a command line, according to the command table.
 *
 * @module
 */

import { type Flag, longName, takesValue } from "../../../lib/flags.ts";
import type { Command } from "../../command.ts";
import { findCommand } from "../../run.ts";

export type Suggestions = { word: string; help: string }[] | "files" | "folders";

function valuesOf(flag: Flag, prefix = ""): Suggestions {
  if (flag.choices) return flag.choices.map((choice) => ({ word: prefix + choice, help: "" }));
  if (/^DIR/.test(flag.value ?? "")) return "folders";
  return /^(FILE|PATH|COMMAND)$/.test(flag.value ?? "") ? "files" : [];
}

function nextWords(commands: readonly Command[], before: readonly string[]): Suggestions {
  const below = commands.map((command) => ({ command, words: command.name.split(" ") }))
    .filter(({ words }) =>
      words.length > before.length && before.every((w, at) => words[at] === w)
    );
  return Array.from(Map.groupBy(below, ({ words }) => words[before.length]!), ([word, family]) => ({
    word,
    help: family.find(({ words }) => words.length === before.length + 1)?.command.summary ??
      family.map(({ words }) => words.at(-1)).join(", "),
  }));
}

function candidates(commands: readonly Command[], before: string[], current: string): Suggestions {
  const command = findCommand(commands, before);
  const flags = Object.entries(command?.flags ?? {});
  const named = (word: string | undefined): Flag | undefined =>
    flags.find(([key, flag]) => word === longName(key) || (flag.short && word === `-${flag.short}`))
      ?.[1];

  const pending = named(before.at(-1));
  if (pending && takesValue(pending)) return valuesOf(pending);
  const [attached, name] = /^(--[\w-]+)=/.exec(current) ?? [];
  if (attached) return named(name) ? valuesOf(named(name)!, attached) : [];
  if (current.startsWith("-")) {
    return [
      ...flags.map(([key, { help }]) => ({ word: longName(key), help })),
      { word: "--help", help: "Show how to use it" },
      ...before.length ? [] : [{ word: "--version", help: "Print the version" }],
    ];
  }
  if (command?.operands?.includes("|") && before.join(" ") === command.name) {
    return valuesOf({ help: "", choices: command.operands.split("|") });
  }
  return nextWords(commands, before);
}

/** `words` follow the program's name. The last is the one being typed, and may be empty. */
export function suggestions(commands: readonly Command[], words: readonly string[]): Suggestions {
  const current = words.at(-1) ?? "";
  const found = candidates(commands, words.slice(0, -1), current);
  return Array.isArray(found) ? found.filter(({ word }) => word.startsWith(current)) : found;
}
