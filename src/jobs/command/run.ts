/**
 * Runs the user's own command on a job. It has only an exit status to say how it ended.
 *
 * @module
 */

import type { Cause, JobResult } from "../job.ts";
import type { Task } from "../setting.ts";
import type { Continuity } from "./continuity.ts";
import { fillTemplate } from "./template.ts";
import { Transcript } from "./transcript.ts";

/** The exit status with which a command says that an event is not this machine's. */
const DECLINED = 75;
/** A failure this quick did no real work. Many in a row mean a usage limit or a broken set-up. */
const INSTANT_MS = 10_000;

/** `ranMs` is the command's own time, without that of making its worktree. */
export function commandCause(exitCode: number, ranMs: number): Cause {
  if (exitCode === 0) return { kind: "done" };
  return ranMs < INSTANT_MS
    ? { kind: "passing_fault", fault: "failed_at_once" }
    : { kind: "final_fault", fault: "failed" };
}

export async function runCommand(
  words: readonly string[],
  { job, setting, place, prompt, env, log, processes }: Task,
  continuity: Continuity,
): Promise<JobResult> {
  const onEvent = "event" in job.input;
  const transcript = onEvent ? undefined : new Transcript();
  const startedAt = performance.now();
  const exitCode = await processes.run({
    ...fillTemplate(words, {
      prompt,
      job_id: job.jobId,
      work_item_id: env.PAPAYA_WORK_ITEM_ID,
      runner_session_key: env.PAPAYA_RUNNER_SESSION_KEY,
      runner_session_id: env.PAPAYA_RUNNER_SESSION_ID,
      runner_session_file: env.PAPAYA_RUNNER_SESSION_FILE,
    }),
    cwd: place.directory,
    env: onEvent ? { ...env, PAPAYA_AGENT_TOKEN: setting.connection.credentials.token() } : env,
    onOutput(text, stream) {
      transcript?.push(text);
      log.push(text, stream);
    },
  });
  log.finish();
  const output = transcript?.text().split("\n")
    .filter((line) => !continuity.intercept(line.trimEnd())).join("\n");
  const conversation = continuity.sessionId();
  if (conversation) job.onConversation?.(conversation);
  if (onEvent && exitCode === DECLINED) return { cause: { kind: "not_ours" }, exitCode };
  const cause = commandCause(exitCode, performance.now() - startedAt);
  return { cause, exitCode, output, conversation, summary: log.lastLine || undefined };
}
