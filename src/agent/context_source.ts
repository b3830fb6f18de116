/**
 * The agent's context for a session that someone is waiting on.
 *
 * It is as fresh as the cache allows, but a slow or dead server is waited for only briefly, and
 * after that not at all for a while, by any process.
 *
 * @module
 */

import { contextCachePath, readContextCache, updateContextCache } from "../home/context_cache.ts";
import { logHook } from "../home/hook_log.ts";
import { type Clock, within } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { ifExists } from "../lib/files.ts";
import type { Connection } from "./connection.ts";
import { type AgentContext, contextIn, fetchContext, isFresh } from "./context.ts";
import { type RuleCheck, ruleCheck } from "./rules.ts";

/** How long to wait for Papaya when there is an older copy to fall back on, and when not. */
const PATIENCE_MS = { withCopy: 1000, withNone: 3000 };
const RESPITE_MS = 30_000;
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
  fetch(): Promise<AgentContext> {
    return this.#fetching ??= fetchContext(this.#connection, { clock: this.#clock })
      .then((context) => this.#known = context).finally(() => this.#fetching = undefined);
  }

  /** Never rejects. `event` labels what goes to the hook log. */
  async current(event: string, { refresh = false } = {}): Promise<AgentContext | undefined> {
    const known = this.#readChanges(event);
    if (known && !refresh && isFresh(known, this.#clock)) return known;
    const resting = Math.abs(this.#clock.now() - this.#unansweredAt) < RESPITE_MS;
    if (resting && !refresh) return known;
    let problem = "Papaya is slow to answer.";
    try {
      const patience = PATIENCE_MS[known ? "withCopy" : "withNone"];
      const fetched = await within(this.#clock, patience, this.fetch());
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
      const justRead = known && isFresh(known, this.#clock) &&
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
