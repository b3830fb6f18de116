/**
 * Fits text to a terminal, where a character can be two columns wide.
 *
 * Its libraries compile large patterns as they load, so hooks and the help pages do without it.
 *
 * @module
 */

import measure from "fast-string-truncated-width";
import { wrapAnsi } from "fast-wrap-ansi";
import { table } from "./table.ts";
import { oneLine } from "./text.ts";

/** Narrower than this, a column is of no use. */
const LEAST_COLUMNS = 12;

export function width(text: string): number {
  return measure(text).width;
}

export function cut(text: string, columns: number): string {
  const { truncated, index } = measure(text, { limit: columns, ellipsis: "…" });
  return truncated ? `${text.slice(0, index)}…` : text;
}

/** `text` after `prefix`, broken between words, with its later lines indented. */
export function fold(
  prefix: string,
  text: string,
  columns: number,
  indent = width(prefix),
): string[] {
  const room = Math.max(LEAST_COLUMNS, columns - Math.max(indent, width(prefix)));
  if (room === Infinity || width(text) <= room) return [prefix + text];
  return wrapAnsi(text, room, { hard: true, trim: false }).split("\n")
    .map((line, at) => at ? " ".repeat(indent) + line.trim() : prefix + line.trimEnd());
}

/** A table that fits `columns`, by cutting the cells of its `flexible` column. */
export function fittedTable(
  rows: readonly string[][],
  columns: number,
  flexible: number,
): string[] {
  const others = table(rows.map((row) => row.with(flexible, "")), width);
  const room = Math.max(LEAST_COLUMNS, columns - Math.max(0, ...others.map(width)) - 2);
  return table(rows.map((row) => row.with(flexible, cut(oneLine(row[flexible]!), room))), width)
    .map((line) => cut(line, columns));
}

/** Folds each line of a page under its last column, where columns are two spaces apart. */
export function foldPage(lines: readonly string[], columns: number): string[] {
  return lines.flatMap((line) => line.split("\n")).flatMap((line) => {
    const start = /^(.* {2})?/.exec(line)![0];
    return fold(start, line.slice(start.length), columns);
  });
}
