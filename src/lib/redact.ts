/**
 * Keeps secrets out of what is logged or posted.
 *
 * The known secrets come from this process's own variables, so that no caller can forget them.
 *
 * @module
 */

import type { Env } from "./env.ts";

/** Lists, with commas, the variables that are private whatever their names: a service's own. */
export const PRIVATE_VARIABLES = "PAPAYA_PRIVATE_VARIABLES";

const SECRET_NAME =
  /(^|_)((API)?KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|PGPASSWORD|CREDENTIALS?|AUTH(TOKEN)?|PAT|COOKIE|HEADERS)(_|$)/i;
const NOT_SECRET_NAME = /^(PAPAYA_RUNNER_SESSION_KEY|GIT_CONFIG_KEY_\d+)$/;
/** Masking these would garble ordinary text: a word, a number, a path, a plain address. */
const ORDINARY = /^(.{0,7}|[a-z]{1,12}|\d{1,9}|(\/[\w. -]+){2,}|\w+:\/\/[\w.:-]+\/?)$/;

export function privateVariables(env: Env): string[] {
  return env[PRIVATE_VARIABLES]?.split(",") ?? [];
}

/** Each variable that holds a secret, with the texts that would give it away. */
export function secretsByVariable(env: Env): Map<string, string[]> {
  const listed = privateVariables(env);
  const found = new Map<string, string[]>();
  for (const [name, value = ""] of Object.entries(env)) {
    const isSecret = listed.includes(name) ||
      (SECRET_NAME.test(name) && !NOT_SECRET_NAME.test(name));
    const password = /:\/\/[^/@:\s]*:([^/\s]+)@/.exec(value)?.[1] ?? "";
    // Logs are masked a line at a time.
    const texts = [password, ...isSecret ? value.split("\n") : []].map((text) => text.trim())
      .filter((text) => !ORDINARY.test(text) && !text.startsWith("-----"));
    if (texts.length) found.set(name, texts);
  }
  return found;
}

/** The secrets in `env`, also as JSON and addresses spell them. The longest comes first. */
export function knownSecrets(env: Env = Deno.env.toObject()): string[] {
  const spellings = [...secretsByVariable(env).values()].flat().flatMap((text) => [
    text,
    JSON.stringify(text).slice(1, -1),
    encodeURIComponent(text.toWellFormed()),
  ]);
  return [...new Set(spellings)].sort((a, b) => b.length - a.length);
}

/** Changes nothing but the secrets, so it suits text that someone means to publish. */
export function maskSecrets(text: string, secrets: readonly string[] = knownSecrets()): string {
  return secrets.reduce((masked, secret) => masked.replaceAll(secret, "***"), text);
}

/** Masks the known secrets, and connection tokens, JWTs, bearer values and `?token=`. */
export function redact(text: string, secrets?: readonly string[]): string {
  return maskSecrets(text.replace(/pagc_[\w-]+/g, "pagc_***"), secrets)
    .replace(/(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g, "***")
    .replace(/\b(bearer )(?!pagc_\*)[\w.~+/=-]{8,}/gi, "$1***")
    .replace(/([?&]token=)(?!pagc_\*)[^&\s"')]+/g, "$1***");
}
