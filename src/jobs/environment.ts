import type { Env } from "../lib/env.ts";
import { ownExecutable } from "../lib/self.ts";
import { workItemIdOf } from "../papaya/events.ts";
import type { JobFiles } from "./files.ts";
import type { JobSpec } from "./job.ts";
import { identityVariables } from "./pinned_relay.ts";
import type { JobSetting } from "./setting.ts";

/**
 * A job's variables, over the listener's own. They hold no token. An `undefined` one hides what
 * the listener inherited, as when it was started from inside another session.
 */
export function jobEnvironment(
  { jobId, input, conversation }: JobSpec,
  { env: base, connection }: JobSetting,
  paths: { directory: string; sessionFile: string; files: JobFiles },
): Env {
  const fromPapaya = (text?: string): string | undefined => text?.replaceAll("\0", "") || undefined;
  const { event, leaseId } = "event" in input ? input : {};
  const { dispatched } = "dispatched" in input ? input : {};
  const files = event && paths.files;
  return {
    ...base,
    ...identityVariables(connection),
    PWD: paths.directory,
    PAPAYA_AGENT_TOKEN: undefined,
    PAPAYA_AGENT_REF: connection.agent.ref,
    PAPAYA_AGENT: connection.agent.ref,
    PAPAYA_HARNESS: connection.harness,
    PAPAYA_AGENT_BIN: base.PAPAYA_AGENT_BIN || ownExecutable(),
    PAPAYA_JOB_ID: jobId,
    PAPAYA_EXTERNAL_JOB_ID: jobId,
    PAPAYA_WORK_ITEM_ID: fromPapaya(event ? workItemIdOf(event) : dispatched?.source_work_item_id),
    PAPAYA_WORKING_DIRECTORY: paths.directory,
    PAPAYA_RUNNER_SESSION_KEY: fromPapaya(event?.subject ?? dispatched?.runner_session_key),
    PAPAYA_RUNNER_SESSION_ID: fromPapaya(conversation),
    PAPAYA_RUNNER_SESSION_FILE: paths.sessionFile,
    PAPAYA_SESSION_ID: leaseId,
    PAPAYA_EVENT_KIND: fromPapaya(event?.kind),
    PAPAYA_SUBJECT: fromPapaya(event?.subject),
    PAPAYA_EVENT_FILE: files?.event,
    PAPAYA_CONTEXT_FILE: files?.context,
    PAPAYA_DECLINE_FILE: files?.decline,
    PAPAYA_FINISH_FILE: files?.finish,
    PAPAYA_JOB_ACTIVITY_FILE: files?.activity,
  };
}
