/**
 * Asking for an event's subject, and what becomes of the event when it is not granted.
 *
 * @module
 */

import { refusalOf } from "../../../agent/leases/keep.ts";
import { duration } from "../../../lib/text.ts";
import type { Bid, Conflict, LeaseKey } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import type { LeaseNotice, PapayaEvent } from "../../../papaya/events.ts";
import type { Intake } from "./intake.ts";
import { INTERRUPTED } from "../../ledger/leases.ts";
import type { Dependencies } from "../../dependencies.ts";
import type { CircuitBreaker } from "../../breaker.ts";
import { failedAtOnce } from "./record.ts";
import type { Releaser } from "./releaser.ts";
import { about } from "./triage.ts";

export interface BidDependencies extends Dependencies {
  readonly intake: Intake;
  readonly pause: CircuitBreaker;
  readonly releaser: Releaser;
}

/** A release notice normally starts the next bid. This is for one that never comes. */
const LOST_RETRY_MS = 15 * 60_000;

/** `undefined` if Papaya neither granted the subject nor said who has it. */
export async function placeBid(
  event: PapayaEvent,
  lease: LeaseKey,
  signal: AbortSignal,
  deps: BidDependencies,
): Promise<Bid | undefined> {
  const { api, ledger, pause, releaser, say } = deps;
  ledger.leases.note(lease, event.id);
  try {
    const bid = await api.reserve(lease, { signal });
    pause.bidAnswered();
    return bid;
  } catch (error) {
    if (isApiError(error, 401)) throw error;
    if (isApiError(error, 400, 403, 404, 422)) {
      ledger.leases.forget(lease);
      failedAtOnce(event, `its bid was refused: ${error.message}`, deps);
      return undefined;
    }
    if (isApiError(error)) {
      const next = duration(pause.bidFailed(error.retryAfterMs));
      say("warning", `could not reserve ${lease.subject}, retry in ${next}: ${error.message}`);
    } else if (!signal.aborted) throw error;
    // The answer was lost, but the lease may have been granted.
    await releaser.release(lease, INTERRUPTED);
    return undefined;
  }
}

/** `heard` are the leases that ended on the subject while the bid was on its way. */
export function recordRefusal(
  event: PapayaEvent,
  lease: LeaseKey,
  { conflict, heard }: { conflict: Conflict; heard: readonly LeaseNotice[] },
  { clock, intake, ledger, say }: BidDependencies,
): void {
  const refusal = refusalOf(conflict);
  ledger.transaction(() => {
    ledger.leases.forget(lease);
    if (refusal !== "race") {
      say("note", about(event, `skipped (${refusal.replaceAll("_", " ")})`));
      return ledger.queue.remove(event.id);
    }
    const holder = conflict.holderName ?? conflict.holderSession ?? "another session";
    say("note", about(event, `held by ${holder}`));
    ledger.queue.lose(event.id, conflict.holderSession ?? "", clock.now() + LOST_RETRY_MS);
    // The holder may have let go before its refusal reached us.
    for (const notice of heard) if (notice.reason !== "human") intake.apply(notice, undefined);
  });
}
