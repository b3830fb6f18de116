import type { Change } from "../../jobs/worktrees/job_directory.ts";
import { timestamp } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { isInside, join, relative } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import { counted, duration, oneLine } from "../../lib/text.ts";
import type { Run } from "../../listener/ledger/history.ts";
import type { RunReport } from "../../listener/overview.ts";

/** A time for `--json` output, where an unknown one is null. */
export function isoTime(ms: number | null | undefined): string | null {
  return ms == null ? null : timestamp(ms);
}

/** In its largest unit, such as `3m ago`. */
export function ago(ms: number): string {
  return `${duration(ms).split(" ")[0]!.replace(/\.\d/, "")} ago`;
}

function sizeOf({ commits, files, insertions, deletions }: Change): string {
  return `${counted(commits, "commit")}, +${insertions} -${deletions} in ${counted(files, "file")}`;
}

/** `undefined` for a run that its listener died with. */
export function lastedMs({ outcome, startedAt, endedAt }: Run, now: number): number | undefined {
  return outcome && !endedAt ? undefined : (endedAt ?? now) - startedAt;
}

/** What is worth knowing of a run besides its outcome. */
export function notesOn({ outcome, detail, change, delivery, denials }: RunReport): string[] {
  return [
    ...detail && outcome !== "succeeded" ? [detail] : [],
    ...change ? [change.branch, sizeOf(change)] : [],
    ...delivery
      ? [[delivery.state, delivery.reason ?? delivery.link].filter(Boolean).join(": ")]
      : [],
    ...denials.map(({ text }) => text),
  ].map((note) => oneLine(note));
}

export function withTilde(path: string, env: Env): string {
  const home = userHome(env);
  return oneLine(isInside(path, home) ? join("~", relative(home, path)) : path);
}
