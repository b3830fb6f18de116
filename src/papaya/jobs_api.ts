/**
 * The routes for jobs that Papaya dispatches to a machine.
 *
 * @module
 */

import * as z from "zod/mini";
import { maybeText } from "../lib/schema.ts";
import { isApiError, unlessMissing } from "./api_error.ts";
import { type Http, route } from "./http.ts";

const queueSchema = z.array(z.object({ id: z.coerce.string() }));
const jobSchema = z.object({
  prompt: maybeText,
  working_directory_hint: maybeText,
  runner_session_key: maybeText,
  runner_session_id: maybeText,
  source_work_item_id: maybeText,
});
const claimSchema = z.object({ job: jobSchema });

export type DispatchedJob = z.infer<typeof jobSchema> & { readonly id: string };

export interface Completion {
  /** -1 if it could not start, or was stopped. */
  exit_code: number;
  output: string;
  error: string | null;
  duration_seconds: number;
  runner_session_id?: string;
  client_metadata: Record<string, string> | null;
}

const QUICK = { timeoutMs: 15_000 };

export class JobsApi {
  constructor(private readonly http: Http) {}

  /** Empty on a server that dispatches nothing. */
  async queued(signal: AbortSignal): Promise<string[]> {
    const options = { ...QUICK, signal, query: { status: "queued" }, schema: queueSchema };
    const jobs = await unlessMissing(this.http.request("GET", "/agent-client/jobs", options));
    return jobs?.map(({ id }) => id) ?? [];
  }

  /** `undefined` if another machine has it, or it is gone. Not abortable: it may have succeeded. */
  async claim(id: string): Promise<DispatchedJob | undefined> {
    try {
      const options = { ...QUICK, schema: claimSchema };
      return { ...(await this.http.request("POST", pathOf(id, "claim"), options)).job, id };
    } catch (error) {
      if (isApiError(error, 404, 409)) return undefined;
      throw error;
    }
  }

  async heartbeat(id: string): Promise<void> {
    const body = { status_note: "running" };
    await this.http.request("POST", pathOf(id, "heartbeat"), { ...QUICK, body });
  }

  async complete(id: string, body: Completion, signal: AbortSignal): Promise<void> {
    await this.http.request("POST", pathOf(id, "complete"), { body, signal });
  }
}

function pathOf(id: string, action: string): string {
  return route`/agent-client/jobs/${id}/${action}`;
}
