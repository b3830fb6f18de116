/**
 * The cached context of one connection, in the Python client's format.
 *
 * The file also holds the record of interactive sessions, so changes are made under a lock and
 * keep every key that they do not name. An unreadable file counts as empty.
 *
 * @module
 */

import { basename, join } from "../lib/paths.ts";
import { inHome } from "./home.ts";
import * as z from "zod/mini";
import { filesIn, readText, remove, writeAtomic } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { lock } from "../lib/lock.ts";
import { lenient, maybeText, onDemand } from "../lib/schema.ts";
import { fileSafe } from "../lib/text.ts";

const cacheSchema = onDemand(() =>
  z.looseObject({
    content_hash: maybeText,
    rendered: maybeText,
    as_of: maybeText,
    /** Seconds since the epoch. */
    fetched_at: lenient(z.number()),
    identity: lenient(z.looseObject({
      agent_name: maybeText,
      agent_handle: maybeText,
      workspace_name: maybeText,
      connection_name: maybeText,
    })),
    rules: lenient(z.array(z.unknown())),
    playbook: lenient(z.record(z.string(), z.unknown())),
    declared_at: maybeText,
    /** Ours: when a session last gave up waiting for the context, in milliseconds. */
    unanswered_at: lenient(z.number()),
    sessions: lenient(z.record(
      z.string(),
      z.looseObject({
        session_id: maybeText,
        started_at: maybeText,
        content_hash: maybeText,
        hash_recorded_at: maybeText,
      }),
    )),
  })
);

export type ContextCache = z.infer<ReturnType<typeof cacheSchema>>;

export function contextCacheFolder(home: string): string {
  return inHome(home, "context-cache");
}

export function contextCachePath(home: string, connectionId: string): string {
  return join(contextCacheFolder(home), `${fileSafe(connectionId)}.json`);
}

/** Deletes all that is cached for one connection, its handshake included. */
export function forgetContext(home: string, connectionId: string): void {
  for (const path of filesIn(contextCacheFolder(home))) {
    if (basename(path).startsWith(`${fileSafe(connectionId)}.`)) remove(path);
  }
}

export function readContextCache(home: string, connectionId: string): ContextCache {
  const text = readText(contextCachePath(home, connectionId)) ?? "";
  return cacheSchema().safeParse(tryParse(text)).data ?? {};
}

export async function updateContextCache<T>(
  home: string,
  connectionId: string,
  change: (cache: ContextCache) => T,
): Promise<T> {
  using _lock = await lock(inHome(home, ".context-cache.lock"), { timeoutMs: 2000 });
  const cache = readContextCache(home, connectionId);
  const result = change(cache);
  writeAtomic(contextCachePath(home, connectionId), JSON.stringify(cache), { durable: false });
  return result;
}
