/**
 * Writes `docs/commands.md` from the command table. `--check` writes nothing, and fails if the page
 * is out of date.
 *
 * @module
 */

import { join } from "pathe";
import type { Command } from "../src/cli/command.ts";
import { commandTable } from "../src/cli/table.ts";
import { readText } from "../src/lib/files.ts";
import { flagRows, parseFlags } from "../src/lib/flags.ts";
import { table } from "../src/lib/screen.ts";
import { ROOT } from "./build.ts";

/** A run of flags this long that an earlier command has is named, not listed again. */
const SHARED_RUN = 4;

const INTRODUCTION =
  `Defaults are in brackets. \`papaya-agent COMMAND --help\` adds notes and examples.
A \`JOB\` is a work item's key such as \`ACME-88\`, a job's id, or the start of its subject. A \`REF\` is an
agent's short name on this machine, as \`mcp list-agents\` prints it.`;

/** Help text is plain, so none of it may be read as markup. */
function prose(text: string): string {
  return text.replace(/[\\`*_<[]/g, "\\$&");
}

/** Lists a command's flags, but for those that it shares with one of `earlier`. */
function flagsOf(command: Command, earlier: Command[]): string[] {
  const rows = flagRows(command.flags);
  const sharedWith = (other: Command): [string, string][] =>
    rows.filter((row) => flagRows(other.flags).some((each) => each.join() === row.join()));
  const source = earlier.find((other) => sharedWith(other).length >= SHARED_RUN);
  const shared = source ? sharedWith(source) : [];
  const own = rows.filter((row) => !shared.includes(row));
  const listing = own.length ? [["```text", ...table(own), "```"].join("\n")] : [];
  if (!source) return listing;

  const names = (some: [string, string][]): string =>
    some.map(([usage]) => `\`${/--\S+/.exec(usage)}\``).join(", ");
  const lacking = flagRows(source.flags).filter(([usage]) =>
    !shared.some(([each]) => each === usage)
  );
  const link = `[\`${source.name}\`](#${source.name.replaceAll(" ", "-")})`;
  const sentence = lacking.length >= shared.length
    ? `It takes ${names(shared)}, as ${link} does.`
    : `It takes the flags of ${link}${lacking.length ? `, except ${names(lacking)}` : ""}.`;
  return [sentence, ...listing];
}

export function reference(): string {
  const all = commandTable.flatMap(({ commands }) => commands);
  const section = (command: Command): string[] => [
    `### ${prose([command.name, command.operands].filter(Boolean).join(" "))}`,
    `${prose(command.summary)}.`,
    ...flagsOf(command, all.slice(0, all.indexOf(command))),
  ];
  return [
    "<!-- Written by `deno task reference`. Edit the commands in src/cli instead. -->",
    "# Commands",
    INTRODUCTION,
    ...commandTable.flatMap(({ title, commands }) => [`## ${title}`, ...commands.flatMap(section)]),
  ].join("\n\n") + "\n";
}

if (import.meta.main) {
  const { values: { check }, operands: [page = join(ROOT, "docs", "commands.md")] } = parseFlags(
    { check: { help: "Only compare" } },
    Deno.args,
    "Usage: deno task reference [--check] [page]",
  );
  if (!check) Deno.writeTextFileSync(page, reference());
  else if (readText(page)?.replaceAll("\r\n", "\n") !== reference()) {
    console.error(`${page} is out of date. Run deno task reference`);
    Deno.exit(1);
  }
}
