import { length, oneLine } from "./text.ts";

/** Rows as lines with aligned columns. Each cell is made one printable line. */
export function table(rows: readonly (readonly string[])[], width = length): string[] {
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
