import { redact } from "../../../lib/redact.ts";
import { clip } from "../../../lib/text.ts";
import type { Completion, DispatchedJob } from "../../../papaya/jobs_api.ts";

export interface Ending {
  exitCode: number;
  output: string;
  /** Why it did not end by itself, if it did not. */
  problem?: string;
  sessionId?: string;
  /** Any job would fail now, as at a usage limit. */
  unavailable?: boolean;
  costUsd?: number;
  directory?: string;
}

/** The server's limit on the error and on each piece of metadata. */
const SHORT = 500;

/** What is posted for a job that ended this way. It holds no token. */
export function completionOf(job: DispatchedJob, ending: Ending, elapsedMs: number): Completion {
  const { exitCode, problem, sessionId = job.runner_session_id } = ending;
  // Databases commonly refuse NUL in text, and a refused result is lost.
  const postable = (text: string): string => redact(text.replaceAll("\0", "")).trim();
  const output = postable(ending.output);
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
