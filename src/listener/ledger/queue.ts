/**
 * Every event that this listener has read and not finished.
 *
 * Only the first event of a subject is ever `ready`, `deferred` or `lost`; the others are `behind`
 * it. So subjects run in order, and finding the next run costs the same for any backlog.
 *
 * An id below 0 is that of an event of the listener's own, which has no place in the stream.
 *
 * @module
 */

import { isTooDeep, parseExact, tryParse } from "../../lib/json.ts";
import { eventOf, type PapayaEvent } from "../../papaya/events.ts";
import type { Lane } from "../source.ts";
import type { Database } from "./database.ts";

export interface Entry {
  readonly id: number;
  readonly subject: string;
  readonly lane: Lane;
  /** `lost`: a peer has the subject, and this event is kept for another bid. */
  readonly state: "ready" | "deferred" | "lost" | "behind";
  readonly dueAt: number;
  readonly receivedAt: number;
  /** What its age is counted from, by the server's clock. */
  readonly datedAt: number | null;
  /** The session that it lost the subject to; empty if the server did not say. */
  readonly lostTo: string | null;
  /** The id of the last notice that someone who names no event has taken its subject. */
  readonly reservedAt: number | null;
  /** Failures of its own since it last got anywhere. */
  readonly tries: number;
  /** How many jobs have been started on it. */
  readonly runs: number;
  /** The id of its lease, for as long as we mean to keep its work. */
  readonly leaseId: string | null;
  /** Since when it has been ours without getting anywhere. */
  readonly heldSince: number | null;
  readonly toldHeld: 0 | 1;
  /**
   * 1 once we have released it plainly though it is unfinished, as at an orderly stop. 2 once the
   * stream has shown that, on which every peer drops it.
   */
  readonly released: 0 | 1 | 2;
  /** It will not run, and waits only for a lease to end under. */
  readonly cancelled: 0 | 1;
}

export const DAMAGED_KIND = "(damaged)";

const ENTRY = `SELECT id, subject, lane, state, due_at AS dueAt, received_at AS receivedAt,
  dated_at AS datedAt, lost_to AS lostTo, tries, runs, lease_id AS leaseId,
  held_since AS heldSince, told_held AS toldHeld, released, reserved_at AS reservedAt,
  cancelled FROM events`;
/** Not always the oldest: `--from-event` puts earlier events behind one whose turn has come. */
const FIRST_ON_SUBJECT = "WHERE subject = ? ORDER BY state = 'behind', id LIMIT 1";

const RETRYABLE_KEPT = 100;

export class Queue {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  add(event: PapayaEvent, lane: Lane, now: number): void {
    const head = this.head(event.subject!);
    const state = head ? "behind" : event.holdOffMs > 0 ? "deferred" : "ready";
    const added = this.#db.run(
      `INSERT OR IGNORE INTO events (id, subject, lane, state, due_at, received_at, dated_at)
       VALUES (?, ?, ?, ?, ?, ?, ?)`,
      ...[event.id, event.subject, lane, state, now + event.holdOffMs, now, event.occurredAt],
    );
    if (!added) return;
    this.#db.run("INSERT INTO envelopes VALUES (?, ?)", event.id, JSON.stringify(event.envelope));
    // News on a subject should not wait out the back-off of a run that failed on it.
    if (head?.state === "deferred" && head.tries > 0) this.defer(head.id, now);
  }

  entry(id: number): Entry | undefined {
    return this.#db.get(`${ENTRY} WHERE id = ?`, id);
  }

  /** An envelope that cannot be read gives an event of `DAMAGED_KIND`, with only its id and subject. */
  event(id: number): PapayaEvent {
    const { subject, bytes } = this.#db.get<{ subject: string; bytes: Uint8Array | null }>(
      "SELECT subject, CAST(json AS BLOB) AS bytes FROM events LEFT JOIN envelopes USING (id) WHERE id = ?",
      id,
    )!;
    const json = new TextDecoder().decode(bytes ?? undefined);
    const event = eventOf(tryParse(json, parseExact));
    const isWhole = event?.id === id && !isTooDeep(event.envelope);
    return isWhole ? event : eventOf({ id, subject, kind: DAMAGED_KIND })!;
  }

  replaceEnvelope({ id, envelope }: PapayaEvent): void {
    const sql = "REPLACE INTO envelopes SELECT id, ? FROM events WHERE id = ?";
    this.#db.run(sql, JSON.stringify(envelope), id);
  }

  /** The event whose turn it is on this subject. */
  head(subject: string): Entry | undefined {
    return this.#db.get(`${ENTRY} ${FIRST_ON_SUBJECT}`, subject);
  }

  /** Events that have never failed go first, so that one that keeps failing blocks nothing. */
  next(lane: Lane, busySubjects: Iterable<string>): Entry | undefined {
    return this.#db.get(
      `${ENTRY} WHERE state = 'ready' AND lane = ?
       AND subject NOT IN (SELECT value FROM json_each(?)) ORDER BY failures, id LIMIT 1`,
      lane,
      JSON.stringify([...busySubjects]),
    );
  }

  /** Makes ready whatever is due, and returns when the next one will be. */
  wakeDue(now: number): number {
    const sleeping = "state IN ('deferred', 'lost')";
    const soonest = (): number =>
      this.#db.get<{ at: number | null }>(`SELECT min(due_at) AS at FROM events WHERE ${sleeping}`)!
        .at ?? Infinity;
    if (soonest() <= now) {
      this.#db.run(`UPDATE events SET state = 'ready' WHERE ${sleeping} AND due_at <= ?`, now);
    }
    return soonest();
  }

  defer(id: number, until: number): void {
    this.#db.run("UPDATE events SET state = 'deferred', due_at = ? WHERE id = ?", until, id);
  }

  noteFailure(id: number, tries: number): void {
    this.#db.run("UPDATE events SET failures = failures + 1, tries = ? WHERE id = ?", tries, id);
  }

  noteRun(id: number): void {
    this.#db.run("UPDATE events SET runs = runs + 1 WHERE id = ?", id);
  }

  setCancelled(id: number, cancelled: boolean): void {
    this.#db.run("UPDATE events SET cancelled = ? WHERE id = ?", Number(cancelled), id);
  }

  /** Those whose turn it is. */
  cancelled(): Entry[] {
    return this.#db.all(
      `${ENTRY} INDEXED BY events_cancelled WHERE cancelled AND state <> 'behind'`,
    );
  }

  noteToldHeld(id: number): void {
    this.#db.run("UPDATE events SET told_held = 1 WHERE id = ?", id);
  }

  noteReserved(subject: string, noticeId: number): void {
    this.#db.run("UPDATE events SET reserved_at = ? WHERE subject = ?", noticeId, subject);
  }

  /** The events on `subject` that came before the event `id`. */
  before(subject: string, id: number): Entry[] {
    return this.#db.all(
      `${ENTRY} WHERE subject = ? AND id > 0 AND id < ? ORDER BY id`,
      subject,
      id,
    );
  }

  noteReleased(id: number, stage: 1 | 2): void {
    this.#db.run("UPDATE events SET released = max(released, ?) WHERE id = ?", stage, id);
  }

  followUpsTaken(id: number): string[] {
    const row = this.#db.get<{ ids: string }>(
      "SELECT follow_ups AS ids FROM events WHERE id = ?",
      id,
    );
    return JSON.parse(row?.ids ?? "[]");
  }

  noteFollowUpsTaken(id: number, ids: readonly string[]): void {
    const all = JSON.stringify([...this.followUpsTaken(id), ...ids]);
    this.#db.run("UPDATE events SET follow_ups = ? WHERE id = ?", all, id);
  }

  /** The events that wait for an earlier one on their subject, oldest first. */
  behind(subject: string): number[] {
    const sql =
      "SELECT id FROM events WHERE subject = ? AND (state = 'behind') = 1 ORDER BY id LIMIT 200";
    return this.#db.all<{ id: number }>(sql, subject).map(({ id }) => id);
  }

  /** Takes out an event that has not been done, and keeps it for `jobs retry`. */
  giveUp(id: number): void {
    this.#db.transaction(() => {
      this.#db.run(
        "REPLACE INTO retryable (id, json) SELECT id, json FROM envelopes WHERE id = ?",
        id,
      );
      const latest = "(SELECT max(position) FROM retryable)";
      this.#db.run(`DELETE FROM retryable WHERE position <= ${latest} - ?`, RETRYABLE_KEPT);
      this.remove(id);
    });
  }

  takeRetryable(id: number): PapayaEvent | undefined {
    const row = this.#db.get<{ json: string }>(
      "DELETE FROM retryable WHERE id = ? RETURNING json",
      id,
    );
    return row && eventOf(parseExact(row.json));
  }

  hold(id: number, leaseId: string, since: number): void {
    this.#db.run("UPDATE events SET lease_id = ?, held_since = ? WHERE id = ?", leaseId, since, id);
  }

  restartHold(id: number, now: number): void {
    this.#db.run("UPDATE events SET held_since = ? WHERE id = ? AND lease_id IS NOT NULL", now, id);
  }

  /** Any later bid for it is a new one. */
  letGo(id: number): void {
    const sql = "UPDATE events SET lease_id = NULL, held_since = NULL WHERE id = ?";
    this.#db.run(sql, id);
  }

  held(): Entry[] {
    return this.#db.all(`${ENTRY} INDEXED BY events_held WHERE lease_id IS NOT NULL`);
  }

  /** The oldest work items and instructions whose turn has come and that nobody has reserved. */
  unheld(lane: Lane, by: { datedBy: number; receivedBy?: number }, limit: number): Entry[] {
    return this.#db.all(
      `${ENTRY} WHERE state IN ('ready', 'deferred') AND lane = ?1 AND lease_id IS NULL AND id > 0
       AND (state = 'ready' OR tries = 0) AND (lane = 'instruction' OR subject GLOB 'work_item:*')
       AND coalesce(dated_at, received_at) <= ?2 AND received_at <= coalesce(?3, received_at)
       ORDER BY id LIMIT ?4`,
      lane,
      by.datedBy,
      by.receivedBy,
      limit,
    );
  }

  /** The last listener may have run another program, which had other lanes. */
  separateMessages(separate: boolean): void {
    this.#db.run(
      `UPDATE events SET lane = ?1 WHERE lane NOT IN (?1, 'instruction')
       AND (subject GLOB 'thread:*' OR subject GLOB 'dm:*')`,
      separate ? "message" : "work",
    );
  }

  lose(id: number, holder: string, retryAt: number): void {
    const sql = "UPDATE events SET state = 'lost', lost_to = ?, due_at = ? WHERE id = ?";
    this.#db.run(sql, holder, retryAt, id);
    this.letGo(id);
  }

  /** Its age counts from the release that freed the subject. */
  rebid(id: number, releasedAt: number | undefined): void {
    const sql = "UPDATE events SET state = 'ready', lost_to = NULL, dated_at = ? WHERE id = ?";
    this.#db.run(sql, releasedAt, id);
  }

  /** A run was cut short after `ms`. Nobody else could answer meanwhile, so that is not age. */
  discountRun(id: number, ms: number): void {
    this.#db.run("UPDATE events SET dated_at = dated_at + ? WHERE id = ?", Math.max(0, ms), id);
  }

  /** We had the subject between these two times, so they are no part of its events' age. */
  discount(subject: string, from: number, to: number): void {
    const sql = "UPDATE events SET dated_at = dated_at + max(0, ?3 - max(?2, dated_at))";
    this.#db.run(`${sql} WHERE subject = ?1`, subject, from, to);
  }

  /** Takes the event out, and gives the next one on its subject its turn. */
  remove(id: number): void {
    const entry = this.entry(id);
    if (!entry) return;
    this.#db.transaction(() => {
      this.#db.run("DELETE FROM events WHERE id = ?", id);
      if (entry.state === "behind") return;
      this.#db.run(
        `UPDATE events SET state = 'deferred' WHERE id = (SELECT id FROM events ${FIRST_ON_SUBJECT})`,
        entry.subject,
      );
    });
  }

  removeSubject(subject: string): number {
    return this.#db.run("DELETE FROM events WHERE subject = ?", subject);
  }

  /** The highest cursor that passes no event waiting or running here. */
  finishedUpTo(position: number): number {
    const { id } = this.#db.get<{ id: number | null }>(
      "SELECT min(id) AS id FROM events WHERE state <> 'lost' AND id > 0",
    )!;
    return id === null ? position : Math.min(position, id - 1);
  }

  /** Whether any event is ready, or will be by the time given for a first run or for a retry. */
  hasWorkDue(firstRunBy: number, retryBy: number): boolean {
    const sql = `SELECT 1 FROM events WHERE state = 'ready'
      OR state = 'deferred' AND due_at <= iif(failures = 0, ?, ?) LIMIT 1`;
    return this.#db.get(sql, firstRunBy, retryBy) !== undefined;
  }

  size(): number {
    return this.#db.number("SELECT count(*) FROM events");
  }

  /** The oldest `limit` entries. */
  list(limit: number): Entry[] {
    return this.#db.all(`${ENTRY} ORDER BY id LIMIT ?`, Number.isFinite(limit) ? limit : -1);
  }
}
