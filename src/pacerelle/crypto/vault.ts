/**
 * The agent's keys and sessions, changed one step at a time.
 *
 * A step works on a draft. The draft is saved in the same transaction as the message that it
 * decrypted or encrypted, or not at all: a ciphertext opens only once, so a ratchet that got ahead
 * of the inbox would lose the message.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";

/** A kind of record, then whatever tells those of that kind apart. */
export type Name = readonly [kind: string, ...parts: (string | number | undefined)[]];

export class Draft {
  readonly #records: Records<unknown>;
  readonly #changes = new Map<string, unknown>();

  constructor(records: Records<unknown>) {
    this.#records = records;
  }

  get<Value>(name: Name): Value | undefined {
    const key = JSON.stringify(name);
    return (this.#changes.has(key) ? this.#changes.get(key) : this.#records.get(key)) as Value;
  }

  /** `undefined` deletes it. */
  set(name: Name, value: unknown): void {
    this.#changes.set(JSON.stringify(name), value);
  }

  save(): void {
    for (const [key, value] of this.#changes) {
      if (value === undefined) this.#records.delete(key);
      else this.#records.set(key, value);
    }
  }
}

export class Vault {
  readonly #inbox: Pick<Inbox<unknown>, "transaction">;
  readonly #records: Records<unknown>;
  #lastStep: Promise<unknown> = Promise.resolve();

  constructor(inbox: Pick<Inbox<unknown>, "transaction" | "records">) {
    this.#inbox = inbox;
    this.#records = inbox.records("keys");
  }

  /** Runs `step` after all earlier ones. If it or `alongside` throws, nothing is saved. */
  change<Result>(
    step: (draft: Draft) => Result | Promise<Result>,
    alongside?: (result: Result) => void,
  ): Promise<Result> {
    const done = this.#lastStep.then(async () => {
      const draft = new Draft(this.#records);
      const result = await step(draft);
      this.#inbox.transaction(() => {
        draft.save();
        alongside?.(result);
      });
      return result;
    });
    this.#lastStep = done.catch(() => {});
    return done;
  }
}
