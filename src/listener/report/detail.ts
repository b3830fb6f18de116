import type { JobResult, PassingFault, StopReason } from "../../jobs/job.ts";

const STOPS: Readonly<Record<StopReason, string>> = {
  shutdown: "the listener is stopping",
  lease_lost: "its lease was lost",
  taken_away: "a person took it away",
  withdrawn: "it was closed, cancelled or reassigned in Papaya",
  cancelled: "it was cancelled on this machine",
  opened: "a person opened it",
  followed_up: "follow-ups are waiting",
  given_back: "it was given back",
  stalled: "it showed no sign of life",
  timed_out: "it ran past its timeout",
};

const FAULTS: Readonly<Record<PassingFault, string | undefined>> = {
  capacity: "the model is at capacity",
  rate_limit: "a rate limit",
  broken_stream: "the model's answer broke off",
  host_crashed: "the coding agent crashed",
  usage_limit: "a usage limit",
  signed_out: "the coding agent is signed out",
  offline: "the model cannot be reached",
  cannot_start: "could not start",
  directory_unusable: "could not start",
  bid_refused: "its bid was refused",
  listener_died: "the listener died during its run",
  undelivered: "its commits could not be delivered",
  failed_at_once: undefined,
};

/** Why a run ended, for this machine's owner. It may hold a program's words and local paths. */
export function detailOf({ cause, exitCode, summary = "" }: JobResult): string {
  if (cause.kind === "stopped") return STOPS[cause.reason];
  if (!("fault" in cause)) return summary;
  const fault = cause.kind === "passing_fault" ? FAULTS[cause.fault] : undefined;
  return [fault ?? `exit status ${exitCode}`, summary].filter(Boolean).join(": ");
}
