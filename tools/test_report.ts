/**
 * Counts the JUnit reports of `deno test`.
 *
 * @module
 */

export interface TestRun {
  /** Empty if the run never got as far as writing one. */
  report: string;
  success: boolean;
}

function count(text: string, tag: RegExp): number {
  return text.match(tag)?.length ?? 0;
}

/** How many tests were left out for each feature that `needs()` found missing. */
function leftOut(report: string): string[] {
  const names = report.matchAll(/<testcase name="[^"]*\[needs ([^\]"]+)\]"/g);
  return [...Map.groupBy(names, ([, feature]) => feature)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([feature, tests]) => `Left out, for want of ${feature}: ${tests.length}`);
}

/** What was left out and why, and then one line that counts all the runs. */
export function summary(runs: TestRun[]): string {
  const all = runs.map(({ report }) => report).join("");
  const failures = (report: string): number => count(report, /<(failure|error)\b/g);
  const skipped = count(all, /<skipped\b/g);
  const passed = count(all, /<testcase\b/g) - failures(all) - skipped;
  // A file that does not load fails the run without appearing in the report.
  const failed = failures(all) + runs.filter((run) => !run.success && !failures(run.report)).length;
  const counts = `${passed} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ""}`;
  return [...leftOut(all), counts].join("\n");
}
