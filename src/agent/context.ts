/**
 * The agent's durable context: persona, rules and playbook, through one cache for every process.
 *
 * When Papaya cannot be asked, an old copy is better than none.
 *
 * @module
 */

import {
  type ContextCache,
  contextCachePath,
  readContextCache,
  updateContextCache,
} from "../home/context_cache.ts";
import { logHook } from "../home/hook_log.ts";
import { type Clock, within } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { exists, ifExists } from "../lib/files.ts";
import { sha256Hex } from "../lib/text.ts";
import { isApiError } from "../papaya/api_error.ts";
import type { CallOptions } from "../papaya/http.ts";
import { apiOf, type Connection } from "./connection.ts";
import { type RuleCheck, ruleCheck } from "./rules.ts";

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

export const CONTEXT_FRESH_MS = 60_000;
/** How long to wait for Papaya when there is an older copy to fall back on, and when not. */
const WAIT_MS = { withCopy: 1000, withNone: 3000 };
/** How long no session asks again, after Papaya did not answer. */
const BACKOFF_MS = 30_000;
/** Calls this close together share one look at the cache file. */
const BURST_MS = 5;

export class ContextSource {
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #path: string;
  #known: AgentContext | undefined;
  #fileVersion: string | undefined;
  #readAt = 0;
  #unansweredAt = 0;
  #fetching: Promise<AgentContext> | undefined;
  #rules: { of: AgentContext; check: RuleCheck } | undefined;

  constructor(connection: Connection, clock: Clock) {
    this.#connection = connection;
    this.#clock = clock;
    this.#path = contextCachePath(connection.home, connection.id);
  }

  /** Asks Papaya now, sharing a request that is under way. */
  fetch(call?: CallOptions): Promise<AgentContext> {
    return this.#fetching ??= this.#fetch(call).finally(() => this.#fetching = undefined);
  }

  /** What we have, however old. */
  cached(): AgentContext | undefined {
    return this.#readChanges("context");
  }

  /** For a caller that can wait. It rejects only if Papaya fails and there is no copy. */
  async load({ refresh, ...call }: CallOptions & { refresh?: boolean }): Promise<AgentContext> {
    const known = this.cached();
    if (known && !refresh && this.#isFresh(known)) return known;
    return await this.fetch(call).catch((error) => {
      if (known && isApiError(error)) return known;
      throw error;
    });
  }

  /**
   * For a session that someone is waiting on: a slow server is waited for only briefly, and then not
   * at all for a while, by any process. Never rejects. `event` labels what goes to the hook log.
   */
  async current(event: string, { refresh = false } = {}): Promise<AgentContext | undefined> {
    const known = this.#readChanges(event);
    if (known && !refresh && this.#isFresh(known)) return known;
    const backingOff = Math.abs(this.#clock.now() - this.#unansweredAt) < BACKOFF_MS;
    if (backingOff && !refresh) return known;
    let problem = "Papaya is slow to answer.";
    try {
      const waitMs = WAIT_MS[known ? "withCopy" : "withNone"];
      const fetched = await within(this.#clock, waitMs, this.fetch());
      if (fetched) return fetched;
    } catch (error) {
      problem = messageOf(error);
    }
    const { home, id } = this.#connection;
    logHook(home, event, `${known ? "Using the cached context" : "No context"}: ${problem}`);
    const now = this.#unansweredAt = this.#clock.now();
    await updateContextCache(home, id, (c) => c.unanswered_at = now).catch(() => {});
    return known;
  }

  /** Why the agent's rules deny a call, if they do. Whatever goes wrong, the call is allowed. */
  async denial(event: string, tool: string, input: () => unknown): Promise<string | undefined> {
    try {
      const known = this.#known;
      const justRead = known && this.#isFresh(known) &&
        Math.abs(this.#clock.now() - this.#readAt) < BURST_MS;
      // With no rules at all, it is always worth asking again.
      const context = justRead
        ? known
        : await this.current(event, { refresh: !this.#readChanges(event) });
      if (!context) throw new Error("the rules are unknown");
      if (this.#rules?.of !== context) {
        this.#rules = { of: context, check: ruleCheck(context.rules) };
      }
      return this.#rules.check(tool, input);
    } catch (error) {
      logHook(this.#connection.home, event, `Allowed ${tool} unchecked: ${messageOf(error)}`);
      return undefined;
    }
  }

  #isFresh({ fetchedAt }: AgentContext): boolean {
    const age = this.#clock.now() - fetchedAt;
    return age >= 0 && age < CONTEXT_FRESH_MS;
  }

  async #fetch(call?: CallOptions): Promise<AgentContext> {
    const bundle = await apiOf(this.#connection).context(call);
    const rendered = bundle.rendered ?? "";
    const fields: ContextCache = {
      content_hash: bundle.content_hash || await sha256Hex(rendered),
      rendered,
      as_of: bundle.as_of,
      fetched_at: this.#clock.now() / 1000,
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
    const { home, id } = this.#connection;
    // Rules hold without a cache too, and a deleted home stays deleted.
    if (exists(home)) {
      await updateContextCache(home, id, (cache) => Object.assign(cache, fields))
        .catch((error) => logHook(home, "context", `Not cached: ${messageOf(error)}`));
    }
    return this.#known = contextIn(fields)!;
  }

  /** What we know, after taking in what another process has fetched. */
  #readChanges(event: string): AgentContext | undefined {
    const { home, id } = this.#connection;
    try {
      this.#readAt = this.#clock.now();
      const file = ifExists(() => Deno.statSync(this.#path));
      const version = file && `${file.ino} ${file.size} ${file.mtime?.getTime()}`;
      if (version === this.#fileVersion) return this.#known;
      this.#fileVersion = version;
      const cache = readContextCache(home, id);
      this.#known = contextIn(cache) ?? this.#known;
      this.#unansweredAt = cache.unanswered_at ?? 0;
    } catch (error) {
      logHook(home, event, `The context cache is unreadable: ${messageOf(error)}`);
    }
    return this.#known;
  }
}

function contextIn(cache: ContextCache): AgentContext | undefined {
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
