/**
 * What goes into a service's file: its flags, and those variables that hold no secret.
 *
 * @module
 */

import type { Env } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { longName } from "../lib/flags.ts";
import { isAbsolute, joinPathList, splitPathList } from "../lib/paths.ts";
import { expandPath, pathFolders } from "../lib/platform.ts";
import { redact } from "../lib/redact.ts";
import { lastingPath } from "./recorded_paths.ts";

const SETTINGS = [
  ...["API_URL", "WS_URL", "ENV", "POLL_INTERVAL", "MAX_EVENT_AGE", "STALL_AFTER", "STALL_GRACE"],
  ...["CLAUDE_PERMISSION_MODE", "FOLLOW_INTERVAL", "HUB", "SESSION_LOG", "AGENT_LOG_FULL_PROMPT"],
  "DEBUG",
].map((name) => `PAPAYA_${name}`);
const PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"]
  .flatMap((name) => [name, name.toLowerCase()]);
const TEXTS = [...SETTINGS, ...PROXIES, "LOCAL_PAPAYA", "GH_HOST", "LANG", "LC_ALL"];
const PATHS = [
  ...["PAPAYA_WORKTREES_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GH_CONFIG_DIR"],
  ...["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"],
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "DENO_CERT"],
];

/** What a coding agent may need in order to sign in. */
const SIGN_IN = /^(ANTHROPIC_|OPENAI_|CODEX_API_KEY$|CLAUDE_CODE_(OAUTH_TOKEN$|USE_))/;

interface ServiceVariables {
  readonly carried: Record<string, string>;
  /** The names of those that jobs may need, but that must not be written down. */
  readonly withheld: string[];
  /** The files and folders that the carried ones name, besides `PATH`'s. */
  readonly paths: string[];
}

export function serviceVariables(place: { env: Env; cwd: string }): ServiceVariables {
  const { env } = place;
  // npx adds folders for one run, and a relative one would be looked up in the repository.
  const folders = pathFolders(env)
    .filter((folder) => isAbsolute(folder) && !folder.endsWith("node_modules/.bin"))
    .flatMap((folder) => lastingPath(folder, env) ?? []);
  const carried: Record<string, string> = { PATH: joinPathList([...new Set(folders)]) };
  const withheld: string[] = [];
  const paths: string[] = [];
  for (const [name, value] of Object.entries(env).sort()) {
    if (!value) continue;
    if (SIGN_IN.test(name) || PROXIES.includes(name) && value.includes("@")) withheld.push(name);
    else if (TEXTS.includes(name)) carried[name] = value;
    else if (PATHS.includes(name) && (isAbsolute(value) || !name.startsWith("XDG_"))) {
      // The service starts in another folder. Only the XDG variables ignore a relative path.
      const named = (name === "SSL_CERT_DIR" ? splitPathList(value) : [value])
        .map((path) => expandPath(path, place));
      carried[name] = joinPathList(named);
      paths.push(...named);
    }
  }
  return { carried, withheld, paths };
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
