/**
 * The agent's keys and sessions, changed by one transaction at a time.
 *
 * A transaction is committed with the message that it decrypted or encrypted, or not at all: a
 * ciphertext opens only once, so a ratchet that got ahead of the inbox would lose the message.
 * libsignal is asynchronous and SQLite's transactions are not, so changes wait in memory till then.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";

/** A kind of record, then whatever tells those of that kind apart. */
export type RecordName = readonly [kind: string, ...parts: (string | number)[]];

export class KeyTransaction {
  readonly #records: Records<unknown>;
  readonly #changes = new Map<string, unknown>();
  #savedNames: RecordName[] | undefined;

  constructor(records: Records<unknown>) {
    this.#records = records;
  }

  get<Value>(name: RecordName): Value | undefined {
    const key = JSON.stringify(name);
    return (this.#changes.has(key) ? this.#changes.get(key) : this.#records.get(key)) as Value;
  }

  set(name: RecordName, value: unknown): void {
    this.#changes.set(JSON.stringify(name), value);
  }

  delete(name: RecordName): void {
    this.set(name, undefined);
  }

  /** The records of a kind that were there before this transaction. It reads the whole store. */
  names(kind: string): RecordName[] {
    this.#savedNames ??= this.#records.entries().map(([key]) => JSON.parse(key));
    return this.#savedNames.filter((name) => name[0] === kind);
  }

  get savedCount(): number {
    return this.#records.count();
  }

  save(): void {
    for (const [key, value] of this.#changes) {
      if (value === undefined) this.#records.delete(key);
      else this.#records.set(key, value);
    }
  }
}

export class KeyStore {
  readonly #inbox: Pick<Inbox<unknown>, "transaction">;
  readonly #records: Records<unknown>;
  #last: Promise<unknown> = Promise.resolve();

  constructor(inbox: Pick<Inbox<unknown>, "transaction" | "records">) {
    this.#inbox = inbox;
    this.#records = inbox.records("keys", { cached: true });
  }

  /** What has been committed. */
  get committed(): Pick<KeyTransaction, "get"> {
    return new KeyTransaction(this.#records);
  }

  /** Runs `change` after all earlier ones. If it or `alongside` throws, nothing is saved. */
  transaction<Result>(
    change: (keys: KeyTransaction) => Result | Promise<Result>,
    alongside?: (result: Result) => void,
  ): Promise<Result> {
    const done = this.#last.then(async () => {
      const keys = new KeyTransaction(this.#records);
      const result = await change(keys);
      this.#inbox.transaction(() => {
        keys.save();
        alongside?.(result);
      });
      return result;
    });
    this.#last = done.catch(() => {});
    return done;
  }
}
