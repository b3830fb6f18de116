import { type Env, variable } from "../lib/env.ts";

/** Whether a listener's job started this process. */
export function isInJob(env: Env): boolean {
  return variable(env, "PAPAYA_JOB_ID") !== undefined;
}
