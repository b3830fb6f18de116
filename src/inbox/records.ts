import type { Store } from "./store.ts";

export interface RecordsOptions {
  /**
   * Keeps what is read in memory, for the only process that has the inbox open. A write only
   * empties its entry, since it may be rolled back: do not read it again before its commit.
   */
  cached?: boolean;
}

const MOST_CACHED = 1000;

/** Encrypted values by name, for what a caller must save in one transaction with its items. */
export class Records<Value> {
  readonly #store: Store;
  readonly #collection: string;
  readonly #cache: Map<string, Value | undefined> | undefined;

  constructor(store: Store, collection: string, { cached }: RecordsOptions = {}) {
    this.#cache = cached ? new Map() : undefined;
    this.#store = store;
    this.#collection = store.seal.blind(collection);
  }

  #key(name: string): string {
    return this.#store.seal.blind(this.#collection + name);
  }

  #select(clauses: string, value: string): [string, Value][] {
    return this.#store.select<[string, Value]>("records", clauses, value).map((row) => row.value);
  }

  get(name: string): Value | undefined {
    const read = (): Value | undefined => this.#select("key = ?", this.#key(name))[0]?.[1];
    if (this.#cache?.size === MOST_CACHED) this.#cache.clear();
    return this.#cache ? this.#cache.getOrInsertComputed(name, read) : read();
  }

  /** Also makes it the newest. */
  set(name: string, value: Value): void {
    this.#cache?.delete(name);
    const key = this.#key(name);
    this.#store.run(
      "REPLACE INTO records (key, collection, sealed) VALUES (?, ?, ?)",
      key,
      this.#collection,
      this.#store.encrypt("records", key, [name, value]),
    );
  }

  delete(name: string): boolean {
    this.#cache?.delete(name);
    return this.#store.run("DELETE FROM records WHERE key = ?", this.#key(name)) > 0;
  }

  /** Oldest first. */
  entries(): [name: string, value: Value][] {
    return this.#select("collection = ? ORDER BY position", this.#collection);
  }

  /** How many of these could not be decrypted, and are no longer read. */
  countSetAside(): number {
    const sql = "SELECT count(*) FROM set_aside WHERE collection = ?";
    return this.#store.number(sql, this.#collection);
  }

  values(): Value[] {
    return this.entries().map(([, value]) => value);
  }

  count(): number {
    return this.#store.number(
      "SELECT count(*) FROM records WHERE collection = ?",
      this.#collection,
    );
  }

  /** Deletes all but the newest `count`. */
  keepNewest(count: number): void {
    this.#cache?.clear();
    this.#store.run(
      `DELETE FROM records WHERE position IN (
         SELECT position FROM records WHERE collection = ? ORDER BY position DESC LIMIT -1 OFFSET ?)`,
      this.#collection,
      count,
    );
  }
}
