/**
 * Help pages, made from the command table.
 *
 * @module
 */

import { flagRows } from "../lib/flags.ts";
import { table } from "../lib/screen.ts";
import type { Command, CommandGroup } from "./command.ts";

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

export function overview(groups: readonly CommandGroup[]): string[] {
  const shown = groups.filter((group) => group.commands.length);
  // One table for all groups, so that the summaries line up down the page.
  const rows = table(shown.flatMap((group) => group.commands).map((c) => [c.name, c.summary]));
  return [
    "Connects the coding agents on this machine to Papaya.",
    "",
    "Usage: papaya-agent <command> [flags]",
    ...shown.flatMap(({ title, commands }) => [
      "",
      `${title}:`,
      ...indented(rows.splice(0, commands.length)),
    ]),
    "",
    "Start with papaya-agent connect. Each command has --help.",
    "papaya-agent help --all lists every command, and --version prints the version.",
  ];
}

export function usage(command: Command): string {
  const flags = Object.keys(command.flags).length ? "[flags]" : "";
  return ["papaya-agent", command.name, flags, command.operands].filter(Boolean).join(" ");
}

export function commandHelp(command: Command, subcommands: readonly Command[]): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length ? ["", `${title}:`, ...indented(lines)] : [];
  return [
    `${command.summary}.`,
    "",
    `Usage: ${usage(command)}`,
    ...command.details ? ["", command.details] : [],
    ...section("Flags", table(flagRows(command.flags))),
    ...section("Commands", table(subcommands.map(({ name, summary }) => [name, summary]))),
    ...section("Examples", command.examples.map((example) => `papaya-agent ${example}`)),
  ];
}
