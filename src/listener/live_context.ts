import type { Connection } from "../agent/connection.ts";
import {
  type AgentContext,
  cachedContext,
  CONTEXT_FRESH_MS,
  loadContext,
} from "../agent/context.ts";
import { contextBlock } from "../agent/context_block.ts";
import { type RuleCheck, ruleCheck } from "../agent/rules.ts";
import type { Clock } from "../lib/clock.ts";
import { isApiError } from "../papaya/api_error.ts";

/** The agent's persona and playbook, fetched again when they are needed and no longer fresh. */
export class LiveContext {
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #freshMs: number;
  #context: AgentContext | undefined;
  #askedAt = -Infinity;
  #asking: Promise<void> | undefined;

  /** A listener that polls more often than usual also sees edits sooner. */
  constructor(connection: Connection, clock: Clock, pollMs: number) {
    this.#connection = connection;
    this.#clock = clock;
    this.#freshMs = Math.min(CONTEXT_FRESH_MS, 3 * pollMs);
    this.#context = cachedContext(connection);
  }

  /** Without Papaya it is the last copy. With none it rejects, since the defaults may be wrong. */
  readonly playbook = async (): Promise<Readonly<Record<string, unknown>>> => {
    if (Math.abs(this.#clock.now() - this.#askedAt) >= this.#freshMs) {
      await (this.#asking ??= this.#fetch().finally(() => this.#asking = undefined));
    }
    return this.#context?.playbook ?? {};
  };

  readonly block = async (): Promise<string> => {
    await this.playbook().catch(() => {});
    return this.#context ? contextBlock(this.#context) : "";
  };

  readonly rules = async (): Promise<RuleCheck> => {
    await this.playbook();
    return ruleCheck(this.#context?.rules ?? []);
  };

  async #fetch(): Promise<void> {
    const options = { clock: this.#clock, refresh: true, timeoutMs: 5000 };
    try {
      this.#context = (await loadContext(this.#connection, options)).context;
    } catch (error) {
      // A server without the route has no playbook to wait for.
      if (!this.#context && !isApiError(error, 404)) throw error;
    }
    this.#askedAt = this.#clock.now();
  }
}
