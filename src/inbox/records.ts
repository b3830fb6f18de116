import type { Store } from "./store.ts";

/** Encrypted values by name, for what a caller must save in one transaction with its items. */
export class Records<Value> {
  readonly #store: Store;
  readonly #collection: string;

  constructor(store: Store, collection: string) {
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
    return this.#select("key = ?", this.#key(name))[0]?.[1];
  }

  /** Also makes it the newest. */
  set(name: string, value: Value): void {
    const key = this.#key(name);
    this.#store.run(
      "REPLACE INTO records (key, collection, sealed) VALUES (?, ?, ?)",
      key,
      this.#collection,
      this.#store.close("records", key, [name, value]),
    );
  }

  delete(name: string): boolean {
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
    this.#store.run(
      `DELETE FROM records WHERE position IN (
         SELECT position FROM records WHERE collection = ? ORDER BY position DESC LIMIT -1 OFFSET ?)`,
      this.#collection,
      count,
    );
  }
}
