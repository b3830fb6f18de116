import type { Connection } from "../agent/connection.ts";
import type { Env } from "../lib/env.ts";
import { ownExecutable } from "../lib/self.ts";
import type { Job } from "./job.ts";
import type { JobFiles } from "./files.ts";
import { identityVariables } from "./pinned_relay.ts";

/** What every job is told, however it came here. */
export interface JobFacts {
  jobId: string;
  workItemId: string | undefined;
  sessionKey: string | undefined;
  conversation: string | undefined;
  sessionFile: string;
}

/** What only a job on an event is told. */
interface EventFacts {
  job: Job;
  files: JobFiles;
}

/**
 * A job's variables, over the listener's own. They hold no token. An `undefined` one hides what
 * the listener inherited, as when it was started from inside another session.
 */
export function jobEnvironment(
  base: Env,
  connection: Connection,
  facts: JobFacts & { directory: string },
  { job, files }: Partial<EventFacts> = {},
): Env {
  const fromPapaya = (text?: string): string | undefined => text?.replaceAll("\0", "") || undefined;
  return {
    ...base,
    ...identityVariables(connection),
    PWD: facts.directory,
    PAPAYA_AGENT_TOKEN: undefined,
    PAPAYA_AGENT_REF: connection.agent.ref,
    PAPAYA_AGENT: connection.agent.ref,
    PAPAYA_HARNESS: connection.harness,
    PAPAYA_AGENT_BIN: base.PAPAYA_AGENT_BIN || ownExecutable(),
    PAPAYA_JOB_ID: facts.jobId,
    PAPAYA_EXTERNAL_JOB_ID: facts.jobId,
    PAPAYA_WORK_ITEM_ID: fromPapaya(facts.workItemId),
    PAPAYA_WORKING_DIRECTORY: facts.directory,
    PAPAYA_RUNNER_SESSION_KEY: fromPapaya(facts.sessionKey),
    PAPAYA_RUNNER_SESSION_ID: fromPapaya(facts.conversation),
    PAPAYA_RUNNER_SESSION_FILE: facts.sessionFile,
    PAPAYA_SESSION_ID: job?.sessionId,
    PAPAYA_EVENT_KIND: fromPapaya(job?.event.kind),
    PAPAYA_SUBJECT: fromPapaya(job?.event.subject),
    PAPAYA_EVENT_FILE: files?.event,
    PAPAYA_CONTEXT_FILE: files?.context,
    PAPAYA_DECLINE_FILE: files?.decline,
    PAPAYA_FINISH_FILE: files?.finish,
    PAPAYA_JOB_ACTIVITY_FILE: files?.activity,
  };
}
