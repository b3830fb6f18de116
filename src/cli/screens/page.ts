import { columnsOf, type Output } from "../../lib/output.ts";

/** Prints lines of prose and columns, folded if a terminal is too narrow for them. */
export async function showPage(output: Output, lines: readonly string[]): Promise<void> {
  const columns = columnsOf(output);
  const fits = lines.every((line) => line.length <= columns);
  output.lines(fits ? lines : (await import("./fit.entry.ts")).foldPage(lines, columns));
}
