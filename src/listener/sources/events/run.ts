/**
 * The job of an attempt that holds its lease: started, watched and written down.
 *
 * @module
 */

import { jobIdOf, type JobResult } from "../../../jobs/job.ts";
import { steady } from "../../../lib/clock.ts";
import type { LeaseKey } from "../../../papaya/agent_api.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import { titleOf } from "../../ledger/history.ts";
import type { Dependencies } from "../../dependencies.ts";
import { type RecordDependencies, recordSettlement } from "./record.ts";
import { type Settlement, settlementOf, type StopReason } from "../../retry_policy.ts";
import { about } from "./triage.ts";
import { watchJob } from "../../../jobs/watchdog.ts";

export interface RunOrder {
  readonly event: PapayaEvent;
  readonly lease: LeaseKey;
  readonly guidance: string;
  readonly graceMs: number;
  /** Aborted with a `StopReason`. */
  readonly stop: AbortController;
}

export interface EndedRun {
  readonly settlement: Settlement;
  /** Writes the end into the ledger. It is a step of its own because a full disk can fail it. */
  record(): void;
}

/** Resolves once the job's processes are gone. */
export async function runJob(
  { event, lease, guidance, graceMs, stop }: RunOrder,
  deps: Dependencies & RecordDependencies,
): Promise<EndedRun> {
  const { ledger, say, startJob, worker } = deps;
  const stopwatch = steady(deps.clock);
  const startedAt = stopwatch.now();
  const title = titleOf(event) ?? null;
  const work = { jobId: jobIdOf(event.id), subject: lease.subject, kind: event.kind, title };
  const run = ledger.history.start(work, worker, startedAt);
  const job = startJob({
    id: work.jobId,
    ...{ event, guidance, graceMs },
    sessionId: lease.sessionId,
    conversation: ledger.history.conversation(lease.subject, worker),
    signal: stop.signal,
    onStart: (pid) => ledger.leases.noteProcess(lease, pid),
    onConversation(id) {
      try {
        ledger.history.noteConversation(run, id);
      } catch {
        // The job's work matters more. `record` will meet the same fault, and report it.
      }
    },
  });
  say("info", `${about(event, "started")}${title ? ` "${title}"` : ""}`);

  const watching = new AbortController();
  watchJob(job, lease.subject, deps, watching.signal).then((reason) => {
    if (reason) stop.abort(reason);
  });
  const result: JobResult = await job.result;
  watching.abort();

  const durationMs = stopwatch.now() - startedAt;
  const stopReason: StopReason | undefined = stop.signal.reason;
  const settlement = settlementOf(result, { durationMs, stopReason });
  const record = (): void =>
    ledger.transaction(() => {
      ledger.history.end(run, settlement.outcome, settlement.detail, result, durationMs);
      ledger.leases.settle(lease, settlement.decline);
      recordSettlement(event, settlement, durationMs, deps);
    });
  return { settlement, record };
}
