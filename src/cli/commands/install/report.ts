import type { Finding } from "../../../hosts/setup/installer.ts";
import type { World } from "../../../lib/world.ts";

/** Prints what was done and what failed, and returns the exit status. */
export function report(outcomes: readonly Finding[], { stdout, stderr }: World): number {
  for (const { message, fix } of outcomes) {
    if (fix) stderr.lines([message, fix]);
    else stdout.line(message);
  }
  return Number(outcomes.some(({ fix }) => fix));
}
