import { createHash } from "node:crypto";
import * as z from "zod/mini";
import { decrypt, encrypt } from "../../lib/gcm.ts";
import { badFrame } from "../errors.ts";
import { groupedDigits } from "../settings.ts";

export type Bytes = Uint8Array<ArrayBuffer>;

export function fromBase64(text: string): Bytes {
  try {
    return Uint8Array.fromBase64(text);
  } catch (error) {
    throw badFrame("It is not valid base64.", error);
  }
}

export const toBytes = (text: string): Bytes => new TextEncoder().encode(text);

/** A leading U+FEFF is part of the message. */
export const toText = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

export function digest(content: Uint8Array | string): string {
  return createHash("sha256").update(content).digest("hex");
}

/** What people compare to be sure of a key. */
export function verificationCode(publicKey: Uint8Array): string {
  return groupedDigits(digest(publicKey));
}

/** The base64 of a 32-byte key. */
export const keyText = z.string().check(z.regex(/^[A-Za-z0-9+/]{43}=$/));

export interface Sealed {
  iv_b64: string;
  ciphertext_b64: string;
}

export function seal(key: string, text: string, aad: string): Sealed {
  const { iv, ciphertext } = encrypt(fromBase64(key), text, aad);
  return { iv_b64: iv.toBase64(), ciphertext_b64: ciphertext.toBase64() };
}

export function unseal(key: string, sealed: Sealed, aad: string): string | undefined {
  const parts = { iv: fromBase64(sealed.iv_b64), ciphertext: fromBase64(sealed.ciphertext_b64) };
  return decrypt(fromBase64(key), parts, aad);
}
