/**
 * Takes pages of the stream into the ledger.
 *
 * A page's events and the new position are saved together, so an event is either in the ledger or
 * still ahead of us in the stream.
 *
 * @module
 */

import { eventIdIn } from "../../../agent/leases/ids.ts";
import { INSTRUCTION_KIND } from "../../../agent/playbook.ts";
import type { EventPage } from "../../../papaya/agent_api.ts";
import { type LeaseNotice, leaseNoticeOf, type PapayaEvent } from "../../../papaya/events.ts";
import { effectOf } from "../../../agent/leases/notice.ts";
import type { Lane } from "../../source.ts";
import type { EventDependencies } from "./dependencies.ts";
import { type Triage, triage } from "./triage.ts";

type IntakeDependencies = Pick<
  EventDependencies,
  "clock" | "ledger" | "limits" | "policy" | "emit"
>;

export class Intake {
  readonly #deps: IntakeDependencies;
  readonly #onNotice: (notice: LeaseNotice) => void;
  readonly #historyEndsAt: number;
  /** How far the server's clock is ahead of ours. */
  #skewMs = 0;
  #passedOver = { count: 0, first: 0 };

  /** `onNotice` hears of each lease notice after the ledger has. */
  constructor(deps: IntakeDependencies, onNotice: (notice: LeaseNotice) => void = () => {}) {
    this.#deps = deps;
    this.#onNotice = onNotice;
    this.#historyEndsAt = deps.ledger.fact("historyEndsAt") ?? -Infinity;
  }

  /** How long ago a time on the server's clock was. */
  ageOf(time: number | null | undefined): number | undefined {
    return time == null ? undefined : this.timeAgo(0) - time;
  }

  /** The time on the server's clock `ms` ago. */
  timeAgo(ms: number): number {
    return this.#deps.clock.now() + this.#skewMs - ms;
  }

  async take(page: EventPage): Promise<void> {
    const { clock, ledger, policy, emit } = this.#deps;
    this.#skewMs = page.serverTime === undefined ? 0 : page.serverTime - clock.now();
    const verdicts = new Map<PapayaEvent, Triage>();
    for (const event of page.events) {
      if (leaseNoticeOf(event)) continue;
      if ((event.occurredAt ?? Infinity) >= this.#historyEndsAt) {
        verdicts.set(event, await triage(event, this.ageOf(event.occurredAt), policy));
      } else if (this.#passedOver.count++ === 0) this.#passedOver.first = event.id;
    }

    if (page.position !== ledger.fact("position")) {
      ledger.transaction(() => {
        for (const event of page.events) this.#record(event, verdicts.get(event));
        ledger.setFact("position", page.position);
      });
    }
    for (const notice of page.events.map(leaseNoticeOf)) if (notice) this.#onNotice(notice);

    const { count, first } = this.#passedOver;
    if (count && !page.hasMore) {
      emit({ type: "passed_over", count, firstId: first });
      this.#passedOver.count = 0;
    }
  }

  /** Applies the end of a lease to the events that wait on its subject. */
  apply(notice: LeaseNotice, occurredAt: number | undefined): void {
    const { clock, ledger: { queue }, emit } = this.#deps;
    const { subject, reason, holderSession } = notice;
    const head = queue.head(subject);
    if (!head) return;
    // The ledger outranks a notice of a release that it knows of. A decline that it does not is a
    // hand-back, by the job or by a person at this machine.
    const finishes = reason === "human" || (reason === "holder" && !head.released);
    if (holderSession === head.leaseId && !finishes) {
      if (reason === "holder") queue.noteReleased(head.id, 2);
      if (reason !== "declined") return;
      queue.remove(head.id);
      return emit({ type: "dropped", subject, count: 1, why: "handed_back" });
    }
    const { drop, dropBefore, rebidInMs } = effectOf(notice, head);
    if (dropBefore === Infinity) {
      const count = queue.removeSubject(subject);
      return emit({ type: "dropped", subject, count, why: "taken_away" });
    }
    for (
      const finished of dropBefore ? queue.before(subject, dropBefore) : [queue.entry(drop ?? 0)]
    ) {
      // After our own release a peer may win the subject, learn of that, and let go without a run.
      if (finished?.subject !== subject || (finished.released === 2 && !dropBefore)) continue;
      queue.remove(finished.id);
      emit({ type: "already_finished", eventId: finished.id, subject });
    }
    const next = queue.head(subject);
    if (!next || rebidInMs === undefined) return;
    if (next.lostTo !== null) {
      queue.rebid(next.id, occurredAt);
      emit({ type: "rebid", eventId: next.id, subject, after: reason! });
    }
    const waitMs = rebidInMs - Math.max(0, this.ageOf(occurredAt) ?? 0);
    if (waitMs <= 0 || next.leaseId) return;
    queue.defer(
      next.id,
      Math.max(clock.now() + waitMs, next.state === "deferred" ? next.dueAt : 0),
    );
  }

  #record(event: PapayaEvent, verdict: Triage | undefined): void {
    const { clock, ledger, emit } = this.#deps;
    const notice = leaseNoticeOf(event);
    if (notice?.reason) this.apply(notice, event.occurredAt);
    else if (notice) {
      if (eventIdIn(notice.holderSession) === undefined) {
        ledger.queue.noteReserved(notice.subject, event.id);
      }
    } else if (verdict?.run) ledger.queue.add(event, this.laneOf(event), clock.now());
    else if (verdict?.reason) emit({ type: "skipped", event, reason: verdict.reason });
  }

  laneOf({ kind, subject }: PapayaEvent): Lane {
    if (kind === INSTRUCTION_KIND) return "instruction";
    return this.#deps.limits.slots.message && /^(thread|dm):/.test(subject!) ? "message" : "work";
  }
}
