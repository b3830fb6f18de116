import { timestamp } from "../../../lib/clock.ts";

/** A time for `--json` output, where an unknown one is null. */
export function isoTime(ms: number | null | undefined): string | null {
  return ms == null ? null : timestamp(ms);
}
