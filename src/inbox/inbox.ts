/**
 * A durable, encrypted inbox.
 *
 * An item stays pending until it is marked processed: reading or showing it never does that, and
 * no bound ever drops it. Processed items are retained for a while, and their ids for longer, so
 * that a repeat is ignored. No operation on one item costs more as the backlog grows.
 *
 * Several processes may use one inbox at once. A caller that needs to be its only owner takes a
 * lock of its own.
 *
 * @module
 */

import { type Clock, systemClock } from "../lib/clock.ts";
import { UserError } from "../lib/errors.ts";
import { join } from "../lib/paths.ts";
import { Changes, type WaitOptions } from "./changes.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Records, type RecordsOptions } from "./records.ts";
import { LABELS } from "./schema.ts";
import { Store, type Table } from "./store.ts";

/** Who an item is for, what it is about, a wider grouping, and its sort. All are the caller's. */
export type Labels = Partial<Record<typeof LABELS[number], string>>;

export interface NewItem<Body> extends Labels {
  id: string;
  /** Any JSON value. */
  body: Body;
  /** Lets `recognise` tell a repeat from another item under the same id. */
  fingerprint?: string;
}

export interface Item<Body> extends Labels {
  id: string;
  body: Body;
  /** Rises with each item added, and is never used twice. */
  sequence: number;
  addedAt: number;
  shownAt?: number;
  processedAt?: number;
  note?: string;
}

export interface PendingFilter extends Labels {
  /** Only items with a higher sequence. */
  after?: number;
  /** Only those that have been shown, or only those that have not. */
  shown?: boolean;
  exceptTopics?: readonly string[];
}

export interface InboxOptions {
  /** Whether other processes write to it, and should wake our waits. @default false */
  shared?: boolean;
  /** Whether a commit waits for the disk. A killed process loses nothing either way. @default true */
  durable?: boolean;
  /** Beyond this many, `add` refuses. @default 100000 */
  mostPending?: number;
  /** How many processed items keep their content. @default 50 */
  processedKept?: number;
  /** How many processed items are still recognised. @default 10000 */
  idsKept?: number;
  clock?: Clock;
}

interface Row {
  sequence: number;
  added_at: number;
  shown_at: number | null;
}

type Content<Body> = Omit<Item<Body>, "sequence" | "addedAt" | "shownAt">;

const UNPINNED = "key NOT IN (SELECT key FROM checkpoints)";

export class Inbox<Body> implements Disposable {
  readonly checkpoints: Checkpoints;
  readonly #store: Store;
  readonly #changes: Changes;
  readonly #clock: Clock;
  readonly #options: InboxOptions;

  /** Makes `folder` if it is new. Throws `inbox_key_lost`, `inbox_damaged` or `inbox_too_new`. */
  constructor(folder: string, options: InboxOptions = {}) {
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#store = new Store(folder, { durable: options.durable ?? true });
    this.#changes = new Changes(this.#clock, options.shared ? join(folder, "bell") : undefined);
    this.checkpoints = new Checkpoints(this.#store, () => this.#clock.now());
  }

  /** Tells this inbox from an earlier one in the same folder, whose sequences meant other items. */
  get epoch(): string {
    return this.#store.epoch;
  }

  records<Value>(collection: string, options?: RecordsOptions): Records<Value> {
    return new Records(this.#store, collection, options);
  }

  /** All of `action`'s writes happen or none do, with no other writer between. It must not await. */
  transaction<Result>(action: () => Result): Result {
    return this.#store.transaction(action);
  }

  /** Says whether it was new. Throws `inbox_full` or `inbox_deleted`. */
  add({ fingerprint, ...item }: NewItem<Body>): boolean {
    const { mostPending = 100_000 } = this.#options;
    const key = this.#store.seal.blind(item.id);
    this.assertPresent();
    return this.transaction(() => {
      if (this.recognise(item.id) !== "new") return false;
      if (this.count() >= mostPending) {
        throw new UserError(`The inbox already holds ${mostPending} pending items.`, {
          hint: "Mark some as processed.",
          code: "inbox_full",
        });
      }
      this.#store.run(
        `INSERT INTO items (key, fingerprint, added_at, sealed, ${LABELS})
         VALUES (?, ?, ?, ?, ${LABELS.map(() => "?")})`,
        key,
        this.#blind(fingerprint),
        this.#clock.now(),
        this.#store.encrypt("items", key, item),
        ...LABELS.map((label) => this.#blind(item[label])),
      );
      this.#store.afterCommit(this.#changes.notify);
      return true;
    });
  }

  recognise(id: string, fingerprint?: string): "new" | "same" | "different" {
    const row = this.#store.get<{ fingerprint: string | null }>(
      "SELECT fingerprint FROM items WHERE key = ?",
      this.#blind(id),
    );
    return !row ? "new" : row.fingerprint === this.#blind(fingerprint) ? "same" : "different";
  }

  /** A pending or retained item. */
  get(id: string): Item<Body> | undefined {
    return this.#select("key = ? AND sealed IS NOT NULL", this.#blind(id))[0];
  }

  /** Oldest first, unless `newestFirst`. */
  pending(
    query: PendingFilter & { limit?: number; offset?: number; newestFirst?: boolean } = {},
  ): Item<Body>[] {
    const [where, values] = this.#matching(query);
    const order = query.newestFirst ? "DESC" : "ASC";
    return this.#select(
      `${where} ORDER BY sequence ${order} LIMIT ? OFFSET ?`,
      ...values,
      query.limit ?? -1,
      query.offset ?? 0,
    );
  }

  /** How many are pending. */
  count(filter?: PendingFilter): number {
    if (!filter) return this.#store.number("SELECT pending FROM store");
    const [where, values] = this.#matching(filter);
    return this.#store.number(`SELECT count(*) FROM items WHERE ${where}`, ...values);
  }

  /** The newest `limit` pending or retained items below the sequence `before`, oldest first. */
  recent(query: { topic?: string; limit: number; before?: number }): Item<Body>[] {
    const { topic, limit, before = Number.MAX_SAFE_INTEGER } = query;
    const values = topic === undefined ? [] : [this.#blind(topic)];
    const where = `sealed IS NOT NULL ${values.length ? "AND topic = ?" : ""}`;
    return this.#select(
      `${where} AND sequence < ? ORDER BY sequence DESC LIMIT ?`,
      ...values,
      before,
      limit,
    ).reverse();
  }

  /** The sequence of the last item ever added, or 0. */
  lastSequence(): number {
    return this.#store.number("SELECT seq FROM sqlite_sequence WHERE name = 'items'");
  }

  /** True for exactly one caller, in any process, and only while the item is pending. */
  markShown(id: string, at = this.#clock.now()): boolean {
    return this.#store.run(
      "UPDATE items SET shown_at = ? WHERE key = ? AND shown_at IS NULL AND finished IS NULL",
      at,
      this.#blind(id),
    ) > 0;
  }

  /** Changes a pending item, and says whether there was one. A new recipient has not seen it. */
  update(id: string, changes: Labels & { body?: Body; shown?: false }): boolean {
    return this.transaction(() => {
      const item = this.get(id);
      if (!item || item.processedAt !== undefined) return false;
      const { shown, ...fields } = changes;
      const changed = { ...item, ...fields };
      if (shown === false || changed.recipient !== item.recipient) changed.shownAt = undefined;
      this.#rewrite(changed);
      this.#store.afterCommit(this.#changes.notify);
      return true;
    });
  }

  /** Says whether it was pending. Doing it twice changes nothing. */
  markProcessed(id: string, note?: string): boolean {
    const { processedKept = 50, idsKept = 10_000 } = this.#options;
    const store = this.#store;
    return this.transaction(() => {
      const item = this.get(id);
      if (!item || item.processedAt !== undefined) return false;
      this.#rewrite({ ...item, processedAt: this.#clock.now(), note });
      const turn = store.number("SELECT max(finished) FROM items WHERE finished IS NOT NULL") + 1;
      store.run("UPDATE items SET finished = ? WHERE sequence = ?", turn, item.sequence);
      store.run(
        `UPDATE items INDEXED BY processed SET sealed = NULL
         WHERE finished <= ? AND sealed IS NOT NULL AND ${UNPINNED}`,
        turn - processedKept,
      );
      store.run("DELETE FROM items WHERE finished <= ? AND sealed IS NULL", turn - idsKept);
      return true;
    });
  }

  /** Forgets items, pending ones too, and checkpoints from before `time`. Returns how many. */
  expire(time: number): number {
    return this.transaction(() =>
      this.#store.run("DELETE FROM checkpoints WHERE updated_at < ?", time) +
      this.#store.run(`DELETE FROM items WHERE added_at < ? AND ${UNPINNED}`, time)
    );
  }

  /**
   * Calls `probe` now and after each `add` or `update`, until it returns something. Gives
   * `undefined` on a timeout or an abort, and never calls `probe` after an abort.
   */
  until<Result>(
    probe: () => Result | undefined,
    options: WaitOptions,
  ): Promise<Result | undefined> {
    return this.#changes.until(probe, options);
  }

  /** Has every `until` probe again once the transaction under way has committed. */
  wake(): void {
    this.#store.afterCommit(this.#changes.notify);
  }

  /** Throws `inbox_damaged` unless the file is sound. It decrypts nothing. */
  check(): void {
    this.#store.check();
  }

  /** Like `check`, but it also reads every row, and so sets aside all that are unreadable. */
  verify(): void {
    this.#store.verify();
  }

  /** The rows that could not be decrypted, which every read passes over. */
  setAside(): { table: Table; sequence: number }[] {
    return this.#store.all(`SELECT source AS "table", position AS sequence FROM set_aside`);
  }

  /** Throws `inbox_deleted` if its files are no longer the ones that it opened. */
  assertPresent(): void {
    this.#store.assertPresent();
  }

  [Symbol.dispose](): void {
    this.#store[Symbol.dispose]();
  }

  #blind(name: string | undefined): string | null {
    return name === undefined ? null : this.#store.seal.blind(name);
  }

  #matching(filter: PendingFilter): [where: string, values: (string | number | null)[]] {
    const labels = LABELS.filter((label) => filter[label] !== undefined);
    const conditions = [
      "finished IS NULL AND sequence > ?",
      ...labels.map((label) => `${label} = ?`),
      ...filter.shown === undefined ? [] : [`shown_at IS ${filter.shown ? "NOT" : ""} NULL`],
    ];
    const values = [filter.after ?? 0, ...labels.map((label) => this.#blind(filter[label]))];
    if (filter.exceptTopics?.length) {
      conditions.push("ifnull(topic, '') NOT IN (SELECT value FROM json_each(?))");
      values.push(JSON.stringify(filter.exceptTopics.map((topic) => this.#blind(topic))));
    }
    return [conditions.join(" AND "), values];
  }

  #select(clauses: string, ...values: (string | number | null)[]): Item<Body>[] {
    return this.#store.select<Content<Body>, Row>("items", clauses, ...values)
      .map((row) => ({
        ...row.value,
        sequence: row.sequence,
        addedAt: row.added_at,
        shownAt: row.shown_at ?? undefined,
      }));
  }

  #rewrite({ sequence, addedAt: _, shownAt, ...content }: Item<Body>): void {
    this.#store.run(
      `UPDATE items SET sealed = ?, shown_at = ?, ${LABELS.map((label) => `${label} = ?`)}
       WHERE sequence = ?`,
      this.#store.encrypt("items", this.#store.seal.blind(content.id), content),
      shownAt ?? null,
      ...LABELS.map((label) => this.#blind(content[label])),
      sequence,
    );
  }
}
