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

/** Reads text in pieces, so that a large file is never in memory. */
export class SecretFinder {
  readonly found = new Set<string>();
  readonly #secrets: readonly string[];
  readonly #overlap: number;
  #tail = "";

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
    this.#overlap = Math.max(1, ...secrets.map(({ length }) => length));
  }

  readonly read = (piece: string): void => {
    const text = this.#tail + piece;
    for (const secret of this.#secrets) if (text.includes(secret)) this.found.add(secret);
    this.#tail = text.slice(-this.#overlap);
  };
}
