/**
 * Carries out what `jobs cancel`, `retry`, `tell` and `open`, `pause` and `resume` ask.
 *
 * @module
 */

import type { Changes } from "../../inbox/changes.ts";
import { eventIdOf } from "../../jobs/job.ts";
import { operatorMessage } from "../../jobs/message.ts";
import { sleep } from "../../lib/clock.ts";
import { isLocked } from "../../lib/lock.ts";
import type { Dependencies } from "../dependencies.ts";
import type { ControlAnswer, ControlRequest } from "../ledger/requests.ts";
import type { Scheduler } from "../scheduler.ts";
import type { Source } from "../source.ts";
import type { EventSource } from "../sources/events/source.ts";

const LOCK_POLL_MS = 250;

export interface ControlDependencies extends Dependencies {
  readonly changes: Changes;
  readonly scheduler: Scheduler;
  readonly sources: readonly Source[];
  readonly events: EventSource | undefined;
}

/** The requests that waited for this listener are begun before this returns its promise. */
export async function serveControl(deps: ControlDependencies, ended: AbortSignal): Promise<void> {
  const { changes, ledger, scheduler } = deps;
  let lastId = 0;

  async function handle(id: number, request: ControlRequest): Promise<void> {
    const left = request.do === "open" ? whenLeft(request.lockPath, deps) : undefined;
    const answer = await carryOut(request, left, deps);
    if (ended.aborted) return;
    ledger.requests.answer(id, answer);
    changes.notify();
    if (left) await left;
    // A person who is still there keeps the subject under the next listener.
    if (!left || !scheduler.draining.aborted) ledger.requests.close(id);
  }

  const serve = (): undefined => {
    scheduler.pauseSince(ledger.fact("pausedAt"));
    if (scheduler.breaker.isOpen && !ledger.fact("pause")) {
      scheduler.breaker.close();
      scheduler.wake();
    }
    for (const { id, request } of ledger.requests.after(lastId)) {
      lastId = id;
      handle(id, request).catch(scheduler.fail);
    }
  };
  while (!ended.aborted) await changes.until(serve, { timeoutMs: Infinity, signal: ended });
}

async function whenLeft(
  lockPath: string,
  { clock, scheduler: { draining } }: ControlDependencies,
): Promise<void> {
  while (isLocked(lockPath) && !draining.aborted) await sleep(clock, LOCK_POLL_MS, draining);
}

async function carryOut(
  request: ControlRequest,
  left: Promise<void> | undefined,
  deps: ControlDependencies,
): Promise<ControlAnswer> {
  const { events, scheduler, sources } = deps;
  const running = scheduler.running.find(({ spec }) =>
    request.do === "open" ? spec.subject === request.subject : spec.jobId === request.jobId
  );
  const job = running?.handle;
  const eventId = eventIdOf(request.jobId);

  switch (request.do) {
    case "cancel": {
      if (running) {
        running.handle.stop("cancelled");
        await running.settled;
        const { cause } = await running.handle.result;
        if (cause.kind === "stopped" && cause.reason === "cancelled") return "done";
      }
      // A run that was ending anyway may have left its work for another try.
      return sources.some((source) => source.cancel?.(request.jobId)) ? "done" : "too_late";
    }
    case "retry":
      return !job && eventId !== undefined && events?.control.retry(eventId) ? "done" : "too_late";
    case "tell":
      if (job && !job.takesMessages) return "unsupported";
      return await job?.send(operatorMessage(request.text)) ? "done" : "too_late";
    case "open": {
      if (!isLocked(request.lockPath)) return "too_late";
      job?.stop("opened");
      const leased = await events?.control.lend(request.subject, eventId!, left!);
      return leased ? "done" : "no_lease";
    }
  }
}
