/**
 * Mends an event whose stored envelope cannot be read, so that it harms no other.
 *
 * @module
 */

import { isApiError } from "../../../papaya/api_error.ts";
import { isOwnEvent } from "../../../papaya/events.ts";
import type { Entry } from "../../ledger/queue.ts";
import type { Release } from "../../retry_policy.ts";
import type { EventDependencies } from "./dependencies.ts";

const UNREADABLE: Release = { as: "declined", reason: "This machine cannot read it" };
const MOST_REMEMBERED = 20;

/** Reads the event from the stream again. If it is no longer there, it is set aside. */
export async function restore(entry: Entry, deps: EventDependencies): Promise<void> {
  const { clock, emit, ledger, limits, offCallApi } = deps;
  const { id, subject, leaseId } = entry;
  const page = isOwnEvent(id) ? { events: [] } : await offCallApi.pull(id - 1).catch((error) => {
    if (!isApiError(error)) throw error;
    emit({ type: "request_failed", request: "pull", error, retryInMs: limits.pollMs });
    ledger.queue.noteFailure(id, entry.tries);
    ledger.queue.defer(id, clock.now() + limits.pollMs);
  });
  if (!page) return;
  const event = page.events.find((each) => each.id === id);
  ledger.transaction(() => {
    emit({ type: "envelope_damaged", eventId: id, subject, restored: event !== undefined });
    if (event) return ledger.queue.replaceEnvelope(event);
    ledger.queue.remove(id);
    if (leaseId) ledger.leases.settle({ sessionId: leaseId }, UNREADABLE);
    const earlier = ledger.fact("setAside") ?? [];
    ledger.setFact(
      "setAside",
      [...earlier, { id, subject, at: clock.now() }].slice(-MOST_REMEMBERED),
    );
  });
}
