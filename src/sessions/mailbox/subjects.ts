/**
 * Who holds the subjects on which events wait, and when each may be bid for.
 *
 * It is kept by subject, so that a notice costs the same however many events wait.
 *
 * @module
 */

import { shortHostname } from "../../agent/leases/ids.ts";
import { effectOf } from "../../agent/leases/notice.ts";
import type { Records } from "../../inbox/records.ts";
import type { Clock } from "../../lib/clock.ts";
import type { LeaseNotice } from "../../papaya/events.ts";
import type { EventInbox } from "./items.ts";

interface Holder {
  readonly reservedAt?: number;
  readonly lostTo?: string;
  /** When we last heard that it was free. */
  readonly releasedAt?: number;
}

/** News of a release ends this wait early. It is for when that news is missed. */
const REBID_MS = 60_000;
const MOST_KEPT = 10_000;

export class Subjects {
  readonly #inbox: EventInbox;
  readonly #clock: Clock;
  readonly #holders: Records<Holder>;
  readonly #deferredUntil: Records<number>;

  constructor(inbox: EventInbox, clock: Clock) {
    this.#inbox = inbox;
    this.#clock = clock;
    this.#holders = inbox.records("holders");
    this.#deferredUntil = inbox.records("deferred subjects");
  }

  /** Those that are not to be bid for yet. */
  deferred(): string[] {
    const now = this.#clock.now();
    return this.#deferredUntil.entries().flatMap(([subject, until]) => {
      // A longer wait than we ever set means that the clock was set back.
      if (until > now && until <= now + REBID_MS) return subject;
      this.#deferredUntil.delete(subject);
      return [];
    });
  }

  /** A bid that was sent at `askedAt` has lost to `lostTo`, or was refused outright. */
  bidFailed(subject: string, askedAt: number, lostTo = ""): void {
    this.#inbox.transaction(() => {
      const holder = this.#holders.get(subject);
      // The stream may have told of a release while we were asking.
      if ((holder?.releasedAt ?? 0) >= askedAt) return;
      this.#holders.set(subject, { ...holder, lostTo });
      this.#deferredUntil.set(subject, askedAt + REBID_MS);
    });
  }

  bidNow(subject: string): void {
    this.#deferredUntil.delete(subject);
  }

  apply(notice: LeaseNotice, noticeId: number): void {
    const { subject, reason, holderSession } = notice;
    const [first] = this.#inbox.pending({ topic: subject, limit: 1 });
    if (!first) return void this.#holders.delete(subject);
    const holder = this.#holders.get(subject);
    if (reason === undefined) {
      return this.#holders.set(subject, { ...holder, reservedAt: noticeId });
    }

    const { drop, dropBefore = 0, rebidInMs } = effectOf(notice, holder ?? {});
    const note = reason === "human" ? "taken by a person" : "answered";
    const named = drop === undefined ? undefined : this.#inbox.get(String(drop));
    if (named && named.body.passedOnBy !== holderSession) this.#inbox.markProcessed(named.id, note);
    for (
      let item: typeof first | undefined = first;
      item && Number(item.id) < Math.min(dropBefore, noticeId);
    ) {
      this.#inbox.markProcessed(item.id, note);
      [item] = this.#inbox.pending({ topic: subject, limit: 1 });
    }
    const now = this.#clock.now();
    const stillLost = rebidInMs === undefined && reason !== "human";
    this.#holders.set(subject, { releasedAt: now, lostTo: stillLost ? holder?.lostTo : undefined });
    if (stillLost) return;
    // This machine's sessions share the inbox, and so need no announcement.
    const isLocal = holderSession?.startsWith(`${shortHostname()}-`);
    if (rebidInMs && !isLocal) this.#deferredUntil.set(subject, now + rebidInMs);
    else this.bidNow(subject);
    this.#inbox.wake();
  }

  prune(): void {
    this.#holders.keepNewest(MOST_KEPT);
  }
}
