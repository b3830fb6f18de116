/**
 * Records that every message reads, kept in memory: decrypting them again costs more than the
 * message does. That is safe only because one process owns the store.
 *
 * @module
 */

import type { Records } from "../inbox/records.ts";

const MOST_CACHED = 1000;

/** A write only forgets, since it may be rolled back. So do not read it back before its commit. */
export class CachedRecords<Value> {
  readonly all: Pick<Records<Value>, "entries" | "values" | "count" | "countSetAside">;
  readonly #records: Records<Value>;
  readonly #cache = new Map<string, Value | undefined>();

  constructor(records: Records<Value>) {
    this.all = this.#records = records;
  }

  get(name: string): Value | undefined {
    if (this.#cache.size > MOST_CACHED) this.#cache.clear();
    return this.#cache.getOrInsertComputed(name, () => this.#records.get(name));
  }

  set(name: string, value: Value): void {
    this.#cache.delete(name);
    this.#records.set(name, value);
  }

  delete(name: string): void {
    this.#cache.delete(name);
    this.#records.delete(name);
  }

  keepNewest(count: number): void {
    this.#cache.clear();
    this.#records.keepNewest(count);
  }
}
