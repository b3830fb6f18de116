/**
 * Reads the ledgers for `status`, `jobs` and `logs`, beside a running listener or without one.
 *
 * @module
 */

import { jobIdOf, type Work } from "../jobs/job.ts";
import { isLocked } from "../lib/lock.ts";
import { pullRequestEvent } from "./delivery/origin.ts";
import type { Facts } from "./ledger/database.ts";
import type { DeliveryRecord } from "./ledger/deliveries.ts";
import { type Run, workOf } from "./ledger/history.ts";
import {
  existingLedger,
  Ledger,
  ledgerPath,
  ledgerPaths,
  listenerLockPath,
} from "./ledger/ledger.ts";
import { DAMAGED_KIND, type Entry } from "./ledger/queue.ts";
import { deliveryState, heldBecause } from "./report/delivery_wording.ts";

/** How a subject's delivery stands. */
export interface DeliveryReport {
  readonly state: string;
  readonly branch: string | null;
  readonly link: string | null;
  /** Why it is held back. */
  readonly reason: string | null;
}

/** Only a subject's latest run has its delivery. */
export interface RunReport extends Run {
  readonly delivery?: DeliveryReport;
}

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
  readonly waiting: readonly (Entry & Work)[];
  /** The subjects whose latest run failed for good, newest first. */
  readonly failed: readonly Run[];
  /** Open pull requests and branches that are held back, newest first. */
  readonly deliveries: readonly (Work & { delivery: DeliveryReport })[];
}

const WAITING_SHOWN = 10;
const FAILURES_SHOWN = 5;
const DELIVERIES_SHOWN = 20;

function deliveryReport(record: DeliveryRecord, { queue }: Ledger): DeliveryReport {
  const { branch = null, link = null, held, ended, pending } = record;
  return {
    state: pending && queue.entry(pending.eventId) ? "delivering" : deliveryState(record),
    branch,
    link,
    reason: held && !ended ? heldBecause(held) : null,
  };
}

/** `undefined` if no listener has ever run on the connection. */
export function listenerReport(home: string, connectionId: string): ListenerReport | undefined {
  using ledger = existingLedger(home, connectionId);
  if (!ledger) return undefined;
  const alive = isLocked(listenerLockPath(ledgerPath(home, connectionId)));
  const runs = ledger.history.recent();
  const running = runs.filter((run) => alive && run.outcome === null).reverse();
  const isRunning = (id: number): boolean => running.some(({ jobId }) => jobId === jobIdOf(id));
  return ledger.transaction(() => {
    const runningEvents = new Set(
      ledger.leases.all().map(({ eventId }) => eventId)
        .filter((id) => isRunning(id) && ledger.queue.entry(id)),
    );
    const waiting = ledger.queue.list(WAITING_SHOWN + running.length)
      .filter(({ id }) => !isRunning(id)).slice(0, WAITING_SHOWN);
    return {
      alive,
      running,
      failed: Map.groupBy(runs, ({ subject }) => subject).values().map(([latest]) => latest!)
        .filter(({ outcome, subject }) =>
          (outcome === "failed" || outcome === "stalled") && !ledger.queue.head(subject)
        ).take(FAILURES_SHOWN).toArray(),
      deliveries: ledger.deliveries.open(DELIVERIES_SHOWN).map((record) => ({
        ...workOf(pullRequestEvent(record, 0, "open")),
        delivery: deliveryReport(record, ledger),
      })),
      process: ledger.fact("listener"),
      lastPullAt: ledger.fact("lastPullAt"),
      pullProblem: alive ? ledger.fact("pullProblem") : undefined,
      pause: alive ? ledger.fact("pause") : undefined,
      pausedAt: ledger.fact("pausedAt"),
      waitingCount: ledger.queue.size() - runningEvents.size,
      waiting: waiting.map((entry) => ({ ...workOf(ledger.queue.event(entry.id)), ...entry })),
    };
  });
}

/** The events whose stored envelopes cannot be read. Throws if the whole ledger cannot be. */
export function ledgerDamage(
  home: string,
  connectionId: string,
): { waiting: Entry[]; setAside: Facts["setAside"] } {
  using ledger = existingLedger(home, connectionId);
  if (!ledger) return { waiting: [], setAside: [] };
  ledger.check();
  const { queue } = ledger;
  return ledger.transaction(() => ({
    waiting: queue.list(Infinity).filter(({ id }) => queue.event(id).kind === DAMAGED_KIND),
    setAside: ledger.fact("setAside") ?? [],
  }));
}

/** How the connection's last listener was started, if it has had one. */
export function lastStart(home: string, connectionId: string): Facts["started"] | undefined {
  using ledger = existingLedger(home, connectionId);
  return ledger?.fact("started");
}

export function anyListenerAlive(home: string): boolean {
  return ledgerPaths(home).map(listenerLockPath).some(isLocked);
}

/** The runs of every connection, newest first. */
export function allRuns(home: string): RunReport[] {
  return ledgerPaths(home).flatMap((path) => {
    using ledger = new Ledger(path);
    const alive = isLocked(listenerLockPath(path));
    const subjects = new Set<string>();
    return ledger.history.recent().map((run): RunReport => {
      const record = subjects.has(run.subject) ? undefined : ledger.deliveries.of(run.subject);
      subjects.add(run.subject);
      const outcome = run.outcome ?? (alive ? null : "interrupted");
      return { ...run, outcome, delivery: record && deliveryReport(record, ledger) };
    });
  }).sort((a, b) => b.startedAt - a.startedAt);
}
