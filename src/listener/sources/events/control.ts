/**
 * What a person at this machine can do to an event that is not running, and to its lease.
 *
 * @module
 */

import { type ClaimDependencies, EventClaim } from "./claim.ts";
import { endUnrun } from "./settle.ts";

export interface EventControlDependencies extends ClaimDependencies {
  /** Resolves once the jobs of a listener that died are gone. */
  readonly recovered: Promise<void>;
  readonly draining: AbortSignal;
  onChanged(): void;
}

export class EventControl {
  readonly #deps: EventControlDependencies;
  /** The subjects that a person has opened, each with whether it has a lease. */
  readonly #lent = new Map<string, Promise<boolean>>();

  constructor(deps: EventControlDependencies) {
    this.#deps = deps;
  }

  /**
   * Without a lease the event is only marked, and ends once it has one. Only a holder's release
   * keeps peers and the hosted agent from running it, and an instruction's result needs one.
   */
  cancel(id: number): boolean {
    const { bidder, ledger: { queue }, onChanged } = this.#deps;
    const entry = queue.entry(id);
    if (!entry) return false;
    const lease = bidder.leases.get(entry.subject);
    if (lease?.isLive && (lease.eventId === id || entry.state === "behind")) {
      endUnrun(queue.event(id), "cancelled", this.#deps);
    } else queue.setCancelled(id, true);
    onChanged();
    return true;
  }

  /** Runs an event again that ended undone, or at once if it waits for a try. */
  retry(id: number): boolean {
    const { breaker, clock, intake, ledger, onChanged } = this.#deps;
    const { leases, queue } = ledger;
    return ledger.transaction(() => {
      const waiting = queue.entry(id);
      const event = waiting ? undefined : queue.takeRetryable(id);
      if (!waiting && !event) return false;
      queue.setCancelled(id, false);
      if (waiting && waiting.state !== "behind") queue.defer(id, clock.now());
      if (event) {
        const fresh = { ...event, holdOffMs: 0, occurredAt: intake.timeAgo(0) };
        queue.add(fresh, intake.laneOf(event), clock.now());
        // The notice of its last release may be still to come.
        queue.noteReleased(id, 2);
        // A lease that it still has would otherwise refuse its bid, and then be declined.
        const lease = leases.keptFor(id);
        if (lease) queue.hold(id, lease.sessionId, clock.now());
      }
      breaker.close();
      onChanged();
      return true;
    });
  }

  /** Keeps jobs off a subject and holds its lease, until `left`. Resolves with whether it has one. */
  lend(subject: string, eventId: number, left: Promise<void>): Promise<boolean> {
    const { busy, clock, ledger: { queue } } = this.#deps;
    return this.#lent.getOrInsertComputed(
      subject,
      () =>
        new Promise((answer) =>
          busy.actNext(subject, async () => {
            answer(await this.#lease(subject, eventId));
            await left;
            this.#lent.delete(subject);
            const head = queue.head(subject);
            if (head) queue.restartHold(head.id, clock.now());
          })
        ),
    );
  }

  async #lease(subject: string, eventId: number): Promise<boolean> {
    const { bidder, draining, ledger: { queue }, recovered } = this.#deps;
    await recovered;
    const head = queue.head(subject);
    if (!head) return await bidder.borrow(subject, eventId, draining);
    await new EventClaim(head, this.#deps).reserve(draining);
    return bidder.leases.get(subject)?.isLive ?? false;
  }
}
