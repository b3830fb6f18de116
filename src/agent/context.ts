/**
 * The agent's durable context: persona, rules and playbook, through a one-minute cache.
 *
 * When Papaya cannot be asked, an old copy is better than none.
 *
 * @module
 */

import { type ContextCache, readContextCache, updateContextCache } from "../home/context_cache.ts";
import { logHook } from "../home/hook_log.ts";
import type { Clock } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { sha256Hex } from "../lib/text.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { CallOptions } from "../papaya/http.ts";
import { apiOf, type Connection } from "./connection.ts";

export const CONTEXT_FRESH_MS = 60_000;

export interface AgentContext {
  readonly contentHash: string;
  readonly rendered: string;
  readonly asOf: string | undefined;
  readonly identity: NonNullable<ContextCache["identity"]>;
  readonly rules: readonly unknown[];
  readonly playbook: Readonly<Record<string, unknown>>;
  /** When Papaya last confirmed it, in milliseconds. */
  readonly fetchedAt: number;
}

export interface LoadedContext {
  readonly context: AgentContext;
  /** Whether Papaya answered just now. */
  readonly fetched: boolean;
  /** Whether its text differs from what was cached. */
  readonly changed: boolean;
}

/** What is on disk, however old. */
export function cachedContext(connection: Connection): AgentContext | undefined {
  return contextIn(readContextCache(connection.home, connection.id));
}

export function isFresh(context: AgentContext, clock: Clock): boolean {
  const age = clock.now() - context.fetchedAt;
  return age >= 0 && age < CONTEXT_FRESH_MS;
}

export async function loadContext(
  connection: Connection,
  { clock, refresh, ...call }: CallOptions & { clock: Clock; refresh?: boolean },
): Promise<LoadedContext> {
  const cached = cachedContext(connection);
  const unchanged = cached && { context: cached, fetched: false, changed: false };
  if (unchanged && !refresh && isFresh(cached, clock)) return unchanged;

  try {
    const context = await fetchContext(connection, { clock, ...call });
    return { context, fetched: true, changed: context.contentHash !== cached?.contentHash };
  } catch (error) {
    if (unchanged && isApiError(error)) return unchanged;
    throw error;
  }
}

/** Asks Papaya, and caches the answer if the disk allows: rules hold without a cache too. */
export async function fetchContext(
  connection: Connection,
  { clock, ...call }: CallOptions & { clock: Clock },
): Promise<AgentContext> {
  const bundle = await apiOf(connection).context(call);
  const rendered = bundle.rendered ?? "";
  const fields: ContextCache = {
    content_hash: bundle.content_hash || await sha256Hex(rendered),
    rendered,
    as_of: bundle.as_of,
    fetched_at: clock.now() / 1000,
    identity: {
      agent_name: bundle.agent?.name,
      agent_handle: bundle.agent?.handle,
      workspace_name: bundle.workspace?.name,
      connection_name: bundle.connection?.display_name,
    },
    unanswered_at: undefined,
    rules: bundle.rules ?? [],
    playbook: bundle.playbook ?? {},
  };
  const { home, id } = connection;
  await updateContextCache(home, id, (cache) => Object.assign(cache, fields))
    .catch((error) => logHook(home, "context", `Not cached: ${messageOf(error)}`));
  return contextIn(fields)!;
}

export function contextIn(cache: ContextCache): AgentContext | undefined {
  if (!cache.content_hash) return undefined;
  return {
    contentHash: cache.content_hash,
    rendered: cache.rendered ?? "",
    asOf: cache.as_of,
    identity: cache.identity ?? {},
    rules: cache.rules ?? [],
    playbook: cache.playbook ?? {},
    fetchedAt: (cache.fetched_at ?? 0) * 1000,
  };
}
