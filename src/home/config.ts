/**
 * Reading and changing `config.json`.
 *
 * A change re-reads the file under the Python client's lock and replaces it atomically, so no
 * writer undoes another's work. A file that cannot be read is never overwritten.
 *
 * @module
 */

import stripJsonComments from "strip-json-comments";
import { basename } from "../lib/paths.ts";
import { inHome } from "./home.ts";
import { isUserError, messageOf, UserError } from "../lib/errors.ts";
import { filesIn, readText, renameFile, writeAtomic } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { lock } from "../lib/lock.ts";
import { redact } from "../lib/redact.ts";
import { firstProblem } from "../lib/schema.ts";
import { type Config, configSchema } from "./config_schema.ts";
import { readConnectToken } from "./connect_token.ts";
import { settleIssuers } from "./token_origins.ts";

const DAMAGED_PREFIX = "config.json.damaged-";

export function configPath(home: string): string {
  return inHome(home, "config.json");
}

/** Held from before Papaya rotates a token until the new one is saved. */
export function connectionsLockPath(home: string): string {
  return inHome(home, ".connections.lock");
}

/** A missing file is an empty config. A damaged one throws, with the code `config_damaged`. */
export function readConfig(home: string): Config {
  const text = readText(configPath(home));
  if (text === undefined) return {};
  let value: unknown;
  try {
    value = tryParse(text) ?? JSON.parse(stripJsonComments(text, { trailingCommas: true }));
  } catch (error) {
    // The parser's own message can quote the file, tokens included.
    const place = /line \d+ column \d+/.exec(messageOf(error));
    throw damaged(home, place ? `invalid JSON at ${place[0]}` : "invalid JSON");
  }
  const parsed = configSchema.safeParse(value);
  if (!parsed.success) throw damaged(home, redact(firstProblem(parsed.error)));
  return parsed.data;
}

function damaged(home: string, problem: string): UserError {
  return new UserError(`${configPath(home)} is damaged (${problem}).`, {
    hint: "Correct it, or run papaya-agent connect to set it aside and start afresh.",
    code: "config_damaged",
  });
}

/** Applies `change` to the config as it is on disk now, saves it, and returns what `change` did. */
export async function updateConfig<T>(home: string, change: (config: Config) => T): Promise<T> {
  using _lock = await lockConfig(home);
  const config = readConfig(home);
  const connectToken = readConnectToken(home);
  // First too, since `change` may move the `server_url` that unrecorded tokens belong to.
  settleIssuers(config, connectToken);
  const result = change(config);
  settleIssuers(config, connectToken);
  writeAtomic(configPath(home), `${JSON.stringify(config, null, 2)}\n`);
  return result;
}

/** Renames a damaged config and returns its new path. Does nothing to a sound one. */
export async function setAsideDamagedConfig(home: string): Promise<string | undefined> {
  using _lock = await lockConfig(home);
  try {
    readConfig(home);
    return undefined;
  } catch (error) {
    if (!isUserError(error, "config_damaged")) throw error;
  }
  const aside = inHome(home, `${DAMAGED_PREFIX}${new Date().toISOString().replace(/[-:.]/g, "")}`);
  renameFile(configPath(home), aside);
  Deno.chmodSync(aside, 0o600);
  return aside;
}

/** The files that were set aside. */
export function damagedConfigs(home: string): string[] {
  return filesIn(home).filter((path) => basename(path).startsWith(DAMAGED_PREFIX));
}

function lockConfig(home: string): Promise<Disposable> {
  return lock(inHome(home, ".config.lock"));
}
