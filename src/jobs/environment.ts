import type { Connection } from "../agent/connection.ts";
import type { Env } from "../lib/env.ts";
import { ownExecutable } from "../lib/self.ts";
import { workItemIdOf } from "../papaya/events.ts";
import { type Job, jobIdOf } from "./job.ts";
import type { JobFiles } from "./job_files.ts";
import { identityVariables } from "./pinned_relay.ts";

/**
 * A job's variables, over the listener's own. They hold no token. An `undefined` one hides what
 * the listener inherited, as when it was started from inside another session.
 */
export function jobEnvironment(
  base: Env,
  connection: Connection,
  { job, files, directory }: { job: Job; files: JobFiles; directory: string },
): Env {
  const fromEvent = (text: string | undefined): string | undefined => text?.replaceAll("\0", "");
  const jobId = jobIdOf(job.event.id);
  return {
    ...base,
    ...identityVariables(connection),
    PWD: directory,
    PAPAYA_AGENT_TOKEN: undefined,
    PAPAYA_AGENT_REF: connection.agent.ref,
    PAPAYA_AGENT: connection.agent.ref,
    PAPAYA_HARNESS: connection.harness,
    PAPAYA_AGENT_BIN: base.PAPAYA_AGENT_BIN || ownExecutable(),
    PAPAYA_JOB_ID: jobId,
    PAPAYA_EXTERNAL_JOB_ID: jobId,
    PAPAYA_SESSION_ID: job.sessionId,
    PAPAYA_EVENT_KIND: fromEvent(job.event.kind),
    PAPAYA_SUBJECT: fromEvent(job.event.subject),
    PAPAYA_WORK_ITEM_ID: fromEvent(workItemIdOf(job.event)),
    PAPAYA_WORKING_DIRECTORY: directory,
    PAPAYA_EVENT_FILE: files.event,
    PAPAYA_CONTEXT_FILE: files.context,
    PAPAYA_DECLINE_FILE: files.decline,
    PAPAYA_JOB_ACTIVITY_FILE: files.activity,
    PAPAYA_RUNNER_SESSION_KEY: fromEvent(job.event.subject),
    PAPAYA_RUNNER_SESSION_ID: job.conversation,
    PAPAYA_RUNNER_SESSION_FILE: files.session,
  };
}
