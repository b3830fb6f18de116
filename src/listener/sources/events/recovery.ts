/**
 * Takes up the leases that an earlier listener died with.
 *
 * @module
 */

import type { BidderDependencies } from "./bidder.ts";
import { failAttempt } from "./settle.ts";

/** A lease whose end was decided is released. Any other is left for a bid to extend. */
export async function recover(deps: BidderDependencies): Promise<void> {
  const { abandonedJobEnds, beforeRelease, emit, ledger, releaser } = deps;
  const { history, leases, queue } = ledger;
  const owed = leases.all();
  if (owed.length) emit({ type: "recovering", leases: owed.length });
  await Promise.all(owed.map(async (lease) => {
    const { pid, eventId, subject, release } = lease;
    if (release) {
      // A report that is slow to go must not hold up the start. Its lease is released later.
      if (await beforeRelease?.(subject, AbortSignal.abort()) === false) return;
      return await releaser.release(lease, release, release.as === "plain");
    }
    if (pid === null) return;
    const ended = await abandonedJobEnds({ ...lease, pid });
    ledger.transaction(() => {
      if (!ended) {
        emit({ type: "job_abandoned", pid, subject });
        queue.letGo(eventId);
        return leases.forget(lease);
      }
      leases.settle(lease, undefined);
      if (!queue.entry(eventId)) return;
      const aliveUntil = ledger.fact("lastPullAt") ?? 0;
      const startedAt = history.nthLatestStart(subject, 1) ?? aliveUntil;
      queue.discountRun(eventId, aliveUntil - startedAt);
      queue.restartHold(eventId, deps.clock.now());
      failAttempt(queue.event(eventId), "listener_died", undefined, deps);
    });
  }));
}
