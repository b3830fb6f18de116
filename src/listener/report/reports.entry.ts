/**
 * Reads the ledgers for `status`, `jobs` and `logs`, beside a running listener or without one.
 *
 * @module
 */

import { HOSTS } from "../../hosts/registry.ts";
import { jobIdOf } from "../../jobs/job.ts";
import { ifExists } from "../../lib/files.ts";
import { isLocked } from "../../lib/lock.ts";
import type { Facts } from "../ledger/database.ts";
import { type Run, titleOf } from "../ledger/history.ts";
import { Ledger, ledgerPath, ledgerPaths, listenerLockPath } from "../ledger/ledger.ts";
import { DAMAGED_KIND, type Entry } from "../ledger/queue.ts";

export { ask, setPaused } from "../control/client.ts";
export { findJob, nameOf } from "../control/find.ts";
export { ledgerPath };

export interface ListenerReport {
  readonly alive: boolean;
  /** The listener that runs now, or that ran last. */
  readonly process: Facts["listener"] | undefined;
  readonly lastPullAt: number | undefined;
  readonly pullProblem: string | undefined;
  readonly pause: Facts["pause"] | undefined;
  /** When a person paused it. */
  readonly pausedAt: number | undefined;
  readonly running: readonly Run[];
  readonly waitingCount: number;
  /** The oldest few. */
  readonly waiting: readonly (Entry & { kind: string; title: string | undefined })[];
}

export interface JobReport extends Run {
  /** The command that reopens its conversation, to be run in its directory. */
  readonly reopen: string[] | undefined;
}

const WAITING_SHOWN = 10;

/** `undefined` if no listener has ever run on the connection. */
export function listenerReport(home: string, connectionId: string): ListenerReport | undefined {
  const path = ledgerPath(home, connectionId);
  if (!ifExists(() => Deno.statSync(path))) return undefined;
  using ledger = new Ledger(path);
  const alive = isLocked(listenerLockPath(path));
  const running = ledger.history.recent().filter((run) => alive && run.outcome === null).reverse();
  const isRunning = (id: number): boolean => running.some(({ jobId }) => jobId === jobIdOf(id));
  return ledger.transaction(() => {
    const runningEvents = new Set(
      ledger.leases.all().map(({ eventId }) => eventId)
        .filter((id) => isRunning(id) && ledger.queue.entry(id)),
    );
    const waiting = ledger.queue.list(WAITING_SHOWN + running.length)
      .filter(({ id }) => !isRunning(id)).slice(0, WAITING_SHOWN);
    return {
      ...{ alive, running },
      process: ledger.fact("listener"),
      lastPullAt: ledger.fact("lastPullAt"),
      pullProblem: alive ? ledger.fact("pullProblem") : undefined,
      pause: alive ? ledger.fact("pause") : undefined,
      pausedAt: ledger.fact("pausedAt"),
      waitingCount: ledger.queue.size() - runningEvents.size,
      waiting: waiting.map((entry) => {
        const event = ledger.queue.event(entry.id);
        return { ...entry, kind: event.kind, title: titleOf(event) };
      }),
    };
  });
}

/** The events whose stored envelopes cannot be read. Throws if the whole ledger cannot be. */
export function ledgerDamage(
  home: string,
  connectionId: string,
): { waiting: Entry[]; setAside: Facts["setAside"] } {
  const path = ledgerPath(home, connectionId);
  if (!ifExists(() => Deno.statSync(path))) return { waiting: [], setAside: [] };
  using ledger = new Ledger(path);
  ledger.check();
  const { queue } = ledger;
  return ledger.transaction(() => ({
    waiting: queue.list(Infinity).filter(({ id }) => queue.event(id).kind === DAMAGED_KIND),
    setAside: ledger.fact("setAside") ?? [],
  }));
}

export function anyListenerAlive(home: string): boolean {
  return ledgerPaths(home).map(listenerLockPath).some(isLocked);
}

/** The runs of every connection, newest first. */
export function jobReports(home: string): JobReport[] {
  return ledgerPaths(home).flatMap((path) => {
    using ledger = new Ledger(path);
    const alive = isLocked(listenerLockPath(path));
    return ledger.history.recent().map((run): JobReport => ({
      ...run,
      outcome: run.outcome ?? (alive ? null : "interrupted"),
      reopen: run.conversation
        ? Object.values(HOSTS).find((host) => host.runtimeKind === run.worker)?.reopenCommand?.(
          run.conversation,
        )
        : undefined,
    }));
  }).sort((a, b) => b.startedAt - a.startedAt);
}
