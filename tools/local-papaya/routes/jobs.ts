/** Dispatched jobs: list, claim, heartbeat, complete. @module */

import { found, invalidField, Refusal } from "../http.ts";
import type { Job } from "../state/jobs.ts";
import { asAgent, type Call, type Handler, type Routes } from "./route.ts";

function onJob(handle: (job: Job, call: Call) => unknown): Handler {
  return asAgent((call, { agent }) => {
    const job = call.world.jobs.all
      .find((each) => each.fields.id === call.params.job && each.agent === agent);
    return handle(found(job, "Job"), call);
  });
}

export const jobRoutes: Routes = {
  "GET /agent-client/jobs": asAgent(({ world, url }, { agent }) =>
    world.jobs.all
      .filter((job) => job.agent === agent && job.status === url.searchParams.get("status"))
      .map(({ fields }) => ({ id: fields.id }))
  ),

  "POST /agent-client/jobs/:job/claim": onJob((job) => {
    if (job.status !== "queued") throw new Refusal(409, "Job already claimed");
    job.status = "claimed";
    return { job: job.fields };
  }),

  "POST /agent-client/jobs/:job/heartbeat": onJob((job) => ({ heartbeats: ++job.heartbeats })),

  "POST /agent-client/jobs/:job/complete": onJob((job, { body }) => {
    if (!Number.isInteger(body?.exit_code)) throw invalidField("exit_code", "Must be an integer");
    job.results.push(body);
    if (job.status !== "claimed") throw new Refusal(409, `Job is ${job.status}`);
    job.status = "completed";
    return { status: job.status };
  }),
};
