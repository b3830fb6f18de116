/**
 * What goes into a service's file: its flags, and those variables that hold no secret.
 *
 * @module
 */

import type { Env } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { longName } from "../lib/flags.ts";
import { isAbsolute } from "../lib/paths.ts";
import { pathFolders } from "../lib/platform.ts";
import { redact } from "../lib/redact.ts";

const CARRIED = new Set([
  ...["API_URL", "WS_URL", "ENV", "POLL_INTERVAL", "MAX_EVENT_AGE", "STALL_AFTER", "STALL_GRACE"]
    .concat("CLAUDE_PERMISSION_MODE", "WORKTREES_DIR", "FOLLOW_INTERVAL", "HUB", "DEBUG").map((
      name,
    ) => `PAPAYA_${name}`),
  ...["LOCAL_PAPAYA", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "LANG", "LC_ALL"],
  ...["GH_HOST", "GH_CONFIG_DIR"],
  ...["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((n) => [n, n.toLowerCase()]),
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "DENO_CERT"],
]);

/** What a coding agent may need in order to sign in. */
const SIGN_IN = /^(ANTHROPIC_|OPENAI_|CODEX_API_KEY$|CLAUDE_CODE_(OAUTH_TOKEN$|USE_))/;

/** `withheld` names the variables that jobs may need, but that must not be written down. */
export function serviceVariables(
  env: Env,
): { carried: Record<string, string>; withheld: string[] } {
  // npx adds folders that will not last, and a relative one would be looked up in the repository.
  const folders = pathFolders(env)
    .filter((folder) => isAbsolute(folder) && !folder.endsWith("node_modules/.bin"));
  const carried: Record<string, string> = { PATH: [...new Set(folders)].join(":") };
  const withheld: string[] = [];
  for (const [name, value] of Object.entries(env).sort()) {
    if (!value) continue;
    const hasPassword = /_proxy$/i.test(name) && value.includes("@");
    if (CARRIED.has(name) && !hasPassword) carried[name] = value;
    else if (CARRIED.has(name) || SIGN_IN.test(name)) withheld.push(name);
  }
  return { carried, withheld };
}

/** Parsed flags as words again. Each value is attached, so that none can be read as a flag. */
export function flagWords(values: Readonly<Record<string, unknown>>): string[] {
  return Object.entries(values).flatMap(([key, given]) =>
    [given].flat().filter((value) => value !== undefined && value !== false).map((value) => {
      if (value === true) return longName(key);
      if (redact(String(value)) === String(value)) return `${longName(key)}=${value}`;
      throw usageError(
        `${longName(key)} seems to hold a token, which does not belong in a service's file.`,
        "Have the command read it from a variable, such as PAPAYA_AGENT_TOKEN.",
      );
    })
  );
}
