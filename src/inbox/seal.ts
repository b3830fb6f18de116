/**
 * What keeps the database unreadable without its key: contents are encrypted, and the names that
 * we look things up by are replaced with keyed hashes.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import { decrypt, encrypt, IV_BYTES } from "../lib/gcm.ts";

const keyedHash = (key: Uint8Array, text: string): Buffer =>
  createHmac("sha256", key).update(text).digest();

export class Seal {
  readonly #contentKey: Uint8Array;
  readonly #nameKey: Uint8Array;

  constructor(key: Uint8Array) {
    this.#contentKey = keyedHash(key, "contents");
    this.#nameKey = keyedHash(key, "names");
  }

  /** Stands for `name` in an index. Equal names give equal results. */
  blind(name: string): string {
    // As JSON, because UTF-8 would give every lone surrogate the same bytes.
    return keyedHash(this.#nameKey, JSON.stringify(name)).toString("base64", 0, 18);
  }

  /** `place` ties the result to its row, so that rows cannot be swapped. */
  encrypt(value: unknown, place: string): Uint8Array {
    const { iv, ciphertext } = encrypt(this.#contentKey, JSON.stringify(value), place);
    return Buffer.concat([iv, ciphertext]);
  }

  /** `undefined` if this key did not seal these bytes for this place. */
  decrypt(sealed: Uint8Array, place: string): unknown {
    const parts = { iv: sealed.subarray(0, IV_BYTES), ciphertext: sealed.subarray(IV_BYTES) };
    const text = decrypt(this.#contentKey, parts, place);
    return text === undefined ? undefined : JSON.parse(text);
  }
}
