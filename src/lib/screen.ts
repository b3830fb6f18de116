/**
 * Fits text to a terminal, where a character can be two columns wide.
 *
 * The libraries that also cut and wrap compile Unicode patterns for 15 ms as they load, which is a
 * third of a whole command.
 *
 * @module
 */

import { eastAsianWidth } from "get-east-asian-width";
import { columnsOf, type Output } from "./output.ts";
import { oneLine } from "./text.ts";

/** Narrower than this, a column is of no use. */
const LEAST_COLUMNS = 12;
/** A character with its accents, its variation and whatever is joined to it. */
const GLYPH = /[^][\u0300-\u036f\u3099\u309a\ufe0f\u{1f3fb}-\u{1f3ff}]*(?:\u200d[^]\ufe0f?)*/gu;

function glyphWidth(glyph: string): number {
  return glyph.includes("\ufe0f") ? 2 : eastAsianWidth(glyph.codePointAt(0)!);
}

export function width(text: string): number {
  return text.match(GLYPH)?.reduce((sum, glyph) => sum + glyphWidth(glyph), 0) ?? 0;
}

/** The longest start of `text` that fits. */
function fitting(text: string, columns: number): string {
  if (text.length * 2 <= columns) return text;
  for (const { 0: glyph, index } of text.matchAll(GLYPH)) {
    if ((columns -= glyphWidth(glyph)) < 0) return text.slice(0, index);
  }
  return text;
}

export function cut(text: string, columns: number): string {
  return fitting(text, columns) === text ? text : `${fitting(text, columns - 1)}…`;
}

/** `text` after `prefix`, broken between words, with its later lines indented. */
export function fold(
  prefix: string,
  text: string,
  columns: number,
  indent = width(prefix),
): string[] {
  const room = Math.max(LEAST_COLUMNS, columns - indent);
  const lines: string[] = [];
  // A tab's width depends on where it falls.
  let rest = room === Infinity ? text : text.replaceAll("\t", "    ");
  for (let line; (line = fitting(rest, room)) !== rest;) {
    const space = rest.lastIndexOf(" ", line.length);
    const end = line.slice(0, Math.max(0, space)).trim() ? space : line.length;
    lines.push(rest.slice(0, end).trimEnd());
    rest = rest.slice(end).trimStart();
  }
  if (rest || !lines.length) lines.push(rest);
  return lines.map((line, at) => (at ? " ".repeat(indent) : prefix) + line);
}

/** Rows as lines with aligned columns. Each cell is made one printable line. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach((cell, column) => widths[column] = Math.max(widths[column] ?? 0, width(cell)));
  }
  return cells.map((row) =>
    row.map((cell, column) => cell + " ".repeat(widths[column]! - width(cell))).join("  ")
      .trimEnd()
  );
}

/** A table that fits `columns`, by cutting the cells of its `flexible` column. */
export function fittedTable(
  rows: readonly string[][],
  columns: number,
  flexible: number,
): string[] {
  const others = table(rows.map((row) => row.with(flexible, "")));
  const room = Math.max(LEAST_COLUMNS, columns - Math.max(0, ...others.map(width)) - 2);
  return table(rows.map((row) => row.with(flexible, cut(oneLine(row[flexible]!), room))))
    .map((line) => cut(line, columns));
}

/** Prints a page, with each long line folded under its last column. Columns are two spaces apart. */
export function showPage(output: Output, lines: readonly string[]): void {
  const columns = columnsOf(output);
  output.lines(
    lines.flatMap((line) => line.split("\n")).flatMap((line) => {
      const start = /^(.* {2})?/.exec(line)![0];
      return fold(start, line.slice(start.length), columns);
    }),
  );
}
