import type { Connection } from "../agent/connection.ts";
import {
  type AgentContext,
  cachedContext,
  CONTEXT_FRESH_MS,
  loadContext,
} from "../agent/context.ts";
import { contextBlock } from "../agent/context_block.ts";
import type { Clock } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import type { Say } from "./dependencies.ts";

/** The agent's persona and playbook, fetched again when they are needed and no longer fresh. */
export class LiveContext {
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #say: Say;
  readonly #freshMs: number;
  #context: AgentContext | undefined;
  #askedAt = -Infinity;
  #asking: Promise<void> | undefined;

  /** A listener that polls more often than usual also sees edits sooner. */
  constructor(connection: Connection, clock: Clock, say: Say, pollMs: number) {
    this.#connection = connection;
    this.#clock = clock;
    this.#say = say;
    this.#freshMs = Math.min(CONTEXT_FRESH_MS, 3 * pollMs);
    this.#context = cachedContext(connection);
  }

  /** Never rejects: without Papaya it is the last copy, or else the defaults. */
  readonly playbook = async (): Promise<Readonly<Record<string, unknown>>> => {
    if (Math.abs(this.#clock.now() - this.#askedAt) >= this.#freshMs) {
      await (this.#asking ??= this.#fetch().finally(() => this.#asking = undefined));
    }
    return this.#context?.playbook ?? {};
  };

  /** As of the last `playbook()`, which comes before every job. */
  readonly block = (): string => this.#context ? contextBlock(this.#context) : "";

  async #fetch(): Promise<void> {
    const options = { clock: this.#clock, refresh: true, timeoutMs: 5000 };
    try {
      this.#context = (await loadContext(this.#connection, options)).context;
    } catch (error) {
      if (!this.#context) this.#say("warning", `using the default playbook: ${messageOf(error)}`);
    }
    this.#askedAt = this.#clock.now();
  }
}
