import type { JobResult } from "../../../jobs/job.ts";
import { redact } from "../../../lib/redact.ts";
import { clip, oneLine } from "../../../lib/text.ts";
import type { Completion, DispatchedJob } from "../../../papaya/jobs_api.ts";
import { detailOf } from "../../report/detail.ts";

/** The server's limit on the error and on each piece of metadata. */
const SHORT = 500;

/** What is posted for a job that ended this way. It holds no token. */
export function completionOf(job: DispatchedJob, result: JobResult, elapsedMs: number): Completion {
  const { conversation: sessionId = job.runner_session_id } = result;
  const problem = problemOf(job, result);
  const exitCode = problem === undefined ? result.exitCode : -1;
  // Databases commonly refuse NUL in text, and a refused result is lost.
  const postable = (text: string): string => redact(text.replaceAll("\0", "")).trim();
  const output = postable(result.output ?? (result.exitCode === -1 ? "" : result.summary ?? ""));
  const error = postable(problem ?? output) || `The command ended with status ${exitCode}.`;
  const metadata = Object.entries({
    runner_session_key: job.runner_session_key,
    runner_session_id: sessionId,
    source_work_item_id: job.source_work_item_id,
  }).flatMap(([name, value]) => value ? [[name, clip(postable(value), SHORT, "")]] : []);
  const client_metadata = metadata.length ? Object.fromEntries(metadata) : null;
  return {
    exit_code: exitCode,
    output,
    error: exitCode === 0 ? null : clip(error, SHORT, ""),
    duration_seconds: Math.round(elapsedMs / 100) / 10,
    runner_session_id: client_metadata?.runner_session_id,
    client_metadata,
  };
}

/** For a job that we cannot run, or go on with. */
export function failure(summary: string): JobResult {
  return { cause: { kind: "final_fault", fault: "failed" }, exitCode: -1, summary };
}

/** Why it did not end by itself, if it did not. */
function problemOf(job: DispatchedJob, result: JobResult): string | undefined {
  const { cause, exitCode, summary } = result;
  if (cause.kind === "stopped") {
    if (cause.reason === "shutdown") return "The listener was stopped.";
    if (cause.reason === "timed_out") return "The job ran past its time limit.";
    return `The job was stopped: ${detailOf(result)}.`;
  }
  if (exitCode !== -1) return undefined;
  const hint = oneLine(job.working_directory_hint ?? "", 200);
  return cause.kind === "not_ours"
    ? `The directory ${hint} is not an allowed one on this machine.`
    : summary;
}
