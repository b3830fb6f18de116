export function markdownTable(headings: string[], rows: string[][]): string[] {
  return [headings, headings.map(() => "---"), ...rows]
    .map((row) => `| ${row.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`);
}
