/** Jobs that Papaya dispatches to a machine, the older way of giving an agent work. @module */

import type { Json } from "../http.ts";
import type { Agent, Directory } from "./directory.ts";
import type { Doorbell } from "./doorbell.ts";

export interface JobFields {
  id: string;
  prompt: string;
  working_directory_hint?: string;
  runner_session_key?: string;
  runner_session_id?: string;
  source_work_item_id?: string;
}

export interface Job {
  fields: JobFields;
  agent: Agent;
  status: "queued" | "claimed" | "completed";
  heartbeats: number;
  /** Every result posted, so that a test can see a repeat. */
  results: Json[];
}

export class Jobs {
  readonly all: Job[] = [];

  constructor(private readonly directory: Directory, private readonly doorbell: Doorbell) {}

  queue(fields: Partial<JobFields> = {}, agent: Agent = this.directory.agents[0]!): Job {
    const job: Job = {
      fields: { id: crypto.randomUUID(), prompt: "Please look", ...fields },
      agent,
      status: "queued",
      heartbeats: 0,
      results: [],
    };
    this.all.push(job);
    this.doorbell.ring(agent, "external_agent.job_queued", { job_id: job.fields.id });
    return job;
  }
}
