/**
 * Writes `docs/commands.md` from the command table. `--check` writes nothing, and fails if the page
 * is out of date.
 *
 * @module
 */

import { join } from "pathe";
import type { Command } from "../src/cli/command.ts";
import { flagUsage, usage } from "../src/cli/help.ts";
import { commandTable } from "../src/cli/table.ts";
import { readText } from "../src/lib/files.ts";
import { parseFlags } from "../src/lib/flags.ts";
import { ROOT } from "./build.ts";
import { markdownTable } from "./markdown.ts";

/** Help text is plain, so none of it may be read as markup. */
function prose(text: string): string {
  return text.replace(/[\\`*_<[]/g, "\\$&");
}

const block = (language: string, lines: string[]): string =>
  ["```" + language, ...lines, "```"].join("\n");

function section(command: Command): string[] {
  const flags = Object.entries(command.flags)
    .map(([key, flag]) => [`\`${flagUsage(key, flag)}\``, prose(flag.help)]);
  return [
    `### ${command.name}`,
    `${prose(command.summary)}.`,
    `Usage: \`${usage(command)}\``,
    ...(command.details?.split("\n\n") ?? []).map((paragraph) =>
      /^ /m.test(paragraph) ? block("text", [paragraph]) : prose(paragraph)
    ),
    ...flags.length ? [markdownTable(["Flag", "Meaning"], flags).join("\n")] : [],
    block("sh", command.examples.map((example) => `papaya-agent ${example}`)),
  ];
}

export function reference(): string {
  const contents = commandTable.flatMap(({ commands }) => commands)
    .map(({ name, summary }) => [`[\`${name}\`](#${name.replaceAll(" ", "-")})`, prose(summary)]);
  return [
    "<!-- Written by `deno task reference`. Edit the commands in src/cli instead. -->",
    "# Commands",
    "Every command takes `--help`. A flag's default is in brackets.",
    markdownTable(["Command", "What it does"], contents).join("\n"),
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
