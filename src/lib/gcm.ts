/**
 * AES-256-GCM laid out as WebCrypto does it, the tag after the ciphertext. It is synchronous, so
 * that it can run inside a database transaction.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

export const KEY_BYTES = 32;
export const IV_BYTES = 12;
export const TAG_BYTES = 16;

export interface Encrypted {
  iv: Uint8Array;
  ciphertext: Uint8Array;
}

/** `context` is authenticated but not stored: decrypting needs the same one. */
export function encrypt(key: Uint8Array, text: string, context: string): Encrypted {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(context));
  const parts = [cipher.update(Buffer.from(text)), cipher.final(), cipher.getAuthTag()];
  return { iv, ciphertext: Buffer.concat(parts) };
}

/** `undefined` if the key or the context is wrong, or the bytes were changed. */
export function decrypt(
  key: Uint8Array,
  { iv, ciphertext }: Encrypted,
  context: string,
): string | undefined {
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, iv, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(context));
    decipher.setAuthTag(ciphertext.subarray(-TAG_BYTES));
    const parts = [decipher.update(ciphertext.subarray(0, -TAG_BYTES)), decipher.final()];
    return Buffer.concat(parts).toString();
  } catch {
    return undefined;
  }
}
