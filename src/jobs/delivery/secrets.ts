/**
 * Looking for the secrets that the listener knows in what is about to be published.
 *
 * @module
 */

import { parseEnv } from "node:util";
import type { Env } from "../../lib/env.ts";
import { readText } from "../../lib/files.ts";
import { basename, join } from "../../lib/paths.ts";
import { knownSecrets } from "../../lib/redact.ts";

/** Those in the listener's variables, and in the `.env` files among what jobs are given. */
export function secretsOf(env: Env, root: string, included: readonly string[]): string[] {
  const files = included.filter((path) => /^\.env|\.env$/.test(basename(path)))
    .map((path) => parseEnv(readText(join(root, path)) ?? "") as Env);
  return [env, ...files].flatMap((variables) => knownSecrets(variables));
}

/** A secret as it is, in hex, and in base64 at each of the three offsets that it can have. */
function encodingsOf(secret: string): string[] {
  const bytes = new TextEncoder().encode(secret);
  const base64 = [0, 1, 2].flatMap((skipped) => {
    const whole = bytes.subarray(skipped, bytes.length - (bytes.length - skipped) % 3);
    return [whole.toBase64(), whole.toBase64({ alphabet: "base64url" })];
  });
  return [...new Set([secret, bytes.toHex(), bytes.toHex().toUpperCase(), ...base64])];
}

/** Reads text in pieces, so that a large file is never in memory. */
export class SecretFinder {
  /** Each secret that was found, with its encodings. */
  readonly found = new Map<string, string[]>();
  readonly #encodings: ReadonlyMap<string, string[]>;
  readonly #overlap: number;
  #tail = "";

  constructor(secrets: readonly string[]) {
    this.#encodings = new Map(secrets.map((secret) => [secret, encodingsOf(secret)]));
    this.#overlap = Math.max(
      1,
      ...[...this.#encodings.values()].flat().map(({ length }) => length),
    );
  }

  readonly read = (piece: string): void => {
    // Encoders wrap their lines, and UTF-16 has a zero beside each letter.
    const text = this.#tail + piece.replace(/[\r\n\0]/g, "");
    for (const [secret, encodings] of this.#encodings) {
      if (encodings.some((each) => text.includes(each))) this.found.set(secret, encodings);
    }
    this.#tail = text.slice(-this.#overlap);
  };
}
