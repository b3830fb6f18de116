/**
 * Takes pages of the stream into the ledger.
 *
 * A page's events and the new position are saved together, so an event is either in the ledger or
 * still ahead of us in the stream.
 *
 * @module
 */

import { INSTRUCTION_KIND } from "../../../agent/playbook.ts";
import { counted } from "../../../lib/text.ts";
import type { EventPage } from "../../../papaya/agent_api.ts";
import { type LeaseNotice, leaseNoticeOf, type PapayaEvent } from "../../../papaya/events.ts";
import { effectOf } from "../../../agent/leases/notice.ts";
import type { Dependencies } from "../../dependencies.ts";
import { about, type Triage, triage } from "./triage.ts";

type IntakeDependencies = Pick<Dependencies, "clock" | "ledger" | "policy" | "say">;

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
    return time == null ? undefined : this.#deps.clock.now() + this.#skewMs - time;
  }

  async take(page: EventPage): Promise<void> {
    const { clock, ledger, policy, say } = this.#deps;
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
      const events = counted(count, "event");
      say(
        "info",
        `passed over ${events} older than this connection; --from-event ${first} replays`,
      );
      this.#passedOver.count = 0;
    }
  }

  /** Applies the end of a lease to the events that wait on its subject. */
  apply(notice: LeaseNotice, occurredAt: number | undefined): void {
    const { ledger: { queue }, say } = this.#deps;
    const { subject, reason } = notice;
    const head = queue.head(subject);
    if (!head) return;
    const effect = effectOf(notice, head);
    if (effect.drop === "subject") {
      const dropped = counted(queue.removeSubject(subject), "event");
      return say("info", `dropped ${dropped} on ${subject}: a person took it away`);
    }
    if (effect.drop !== undefined && queue.entry(effect.drop)?.subject === subject) {
      queue.remove(effect.drop);
      say("note", `event=${effect.drop} already finished: ${subject}`);
    }
    if (effect.rebid !== undefined) {
      queue.rebid(effect.rebid, occurredAt);
      say("info", `event=${effect.rebid} re-bid on ${subject} after ${reason}`);
    }
  }

  #record(event: PapayaEvent, verdict: Triage | undefined): void {
    const { clock, ledger, say } = this.#deps;
    const notice = leaseNoticeOf(event);
    if (notice) this.apply(notice, event.occurredAt);
    else if (verdict?.run) {
      ledger.queue.add(
        event,
        event.kind === INSTRUCTION_KIND ? "instruction" : "work",
        clock.now(),
      );
    } else if (verdict?.reason) say("note", about(event, verdict.reason));
  }
}
