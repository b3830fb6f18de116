import type { Connection } from "../agent/connection.ts";
import { type AgentContext, CONTEXT_FRESH_MS, ContextSource } from "../agent/context.ts";
import { contextBlock } from "../agent/context_block.ts";
import { type RuleCheck, ruleCheck } from "../agent/rules.ts";
import type { Clock } from "../lib/clock.ts";
import { isApiError } from "../papaya/api_error.ts";

/** What a listener needs of the agent's context, asked for again when it is no longer fresh. */
export class LiveContext {
  readonly #source: ContextSource;
  readonly #clock: Clock;
  readonly #freshMs: number;
  #askedAt = -Infinity;

  /** A listener that polls more often than usual also sees edits sooner. */
  constructor(connection: Connection, clock: Clock, pollMs: number) {
    this.#source = new ContextSource(connection, clock);
    this.#clock = clock;
    this.#freshMs = Math.min(CONTEXT_FRESH_MS, 3 * pollMs);
  }

  /** Without Papaya it is the last copy. With none it rejects, since the defaults may be wrong. */
  readonly playbook = async (): Promise<AgentContext["playbook"]> =>
    (await this.#current())?.playbook ?? {};

  readonly block = (): Promise<string> =>
    this.#current().then((context) => context ? contextBlock(context) : "", () => "");

  readonly rules = async (): Promise<RuleCheck> => ruleCheck((await this.#current())?.rules ?? []);

  async #current(): Promise<AgentContext | undefined> {
    if (Math.abs(this.#clock.now() - this.#askedAt) >= this.#freshMs) {
      await this.#source.load({ refresh: true, timeoutMs: 5000 }).catch((error) => {
        // A server without the route has no playbook to wait for.
        if (!isApiError(error, 404)) throw error;
      });
      this.#askedAt = this.#clock.now();
    }
    return this.#source.cached();
  }
}
