/**
 * Takes the session log's saved entries to Papaya, and remembers whether it wants any.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import { type Clock, timestamp } from "../../lib/clock.ts";
import type { SessionLogApi } from "../../papaya/session_log_api.ts";

interface ServerState {
  readonly epoch: number;
  readonly off?: boolean;
  /** The server has no session log, and is not to be asked before this. */
  readonly askAgainAt?: number;
}

export type Entry = { client_entry_id: string; client_seq: number } & Record<string, unknown>;

export type UnsentEntries = Inbox<{ key: string; entry: Entry }>;

export interface SenderOptions {
  readonly clock: Clock;
  log(error: unknown): void;
  onTurnedOff(): void;
}

const CALL_MS = 10_000;
const UNSUPPORTED_MS = 6 * 3_600_000;
const PAGE = 50;

export class LogSender {
  readonly #api: SessionLogApi;
  readonly #unsent: UnsentEntries;
  readonly #server: Records<ServerState>;
  readonly #options: SenderOptions;

  constructor(api: SessionLogApi, unsent: UnsentEntries, options: SenderOptions) {
    this.#api = api;
    this.#unsent = unsent;
    this.#server = unsent.records("server");
    this.#options = options;
  }

  /** Papaya refuses an entry that was recorded under another. */
  get epoch(): number {
    return this.#state.epoch;
  }

  get #state(): ServerState {
    return this.#server.get("") ?? { epoch: 1 };
  }

  get isOff(): boolean {
    const { off, askAgainAt = 0 } = this.#state;
    return off === true || askAgainAt > this.#options.clock.now();
  }

  /** Asks for the workspace's epoch, and whether it wants a log. Never rejects. */
  async ping(key: string): Promise<void> {
    try {
      if ((this.#state.askAgainAt ?? 0) > this.#options.clock.now()) return;
      const answer = await this.#api.ping(key, { timeoutMs: CALL_MS });
      if (typeof answer === "string") this.#turnOff(answer);
      else if (this.isOff || answer !== this.#state.epoch) {
        this.#server.set("", { epoch: answer });
      }
    } catch (error) {
      this.#options.log(error);
    }
  }

  /** Never rejects. Papaya recognises an entry that two processes both send. */
  async send(): Promise<void> {
    const { clock, log } = this.#options;
    try {
      for (
        let after = 0, page;
        !this.isOff && (page = this.#unsent.pending({ after, limit: PAGE })).length;
      ) {
        after = page.at(-1)!.sequence;
        for (const [key, items] of Map.groupBy(page, ({ body }) => body.key)) {
          const body = {
            client_now: timestamp(clock.now()),
            entries: items.map(({ body }) => body.entry),
          };
          const answer = await this.#api.send(key, body, { timeoutMs: CALL_MS });
          if (typeof answer === "string") return this.#turnOff(answer);
          this.#unsent.transaction(() => {
            for (const [id, status] of answer) {
              this.#unsent.markProcessed(id, status === "duplicate" ? "accepted" : status);
            }
          });
        }
      }
    } catch (error) {
      log(error);
    }
  }

  #turnOff(why: "off" | "unsupported"): void {
    const { epoch } = this.#state;
    this.#options.onTurnedOff();
    if (why === "unsupported") {
      return this.#server.set("", {
        epoch,
        askAgainAt: this.#options.clock.now() + UNSUPPORTED_MS,
      });
    }
    this.#server.set("", { epoch, off: true });
    // What was written while the workspace wanted no log must not go out if it changes its mind.
    this.#unsent.expire(Infinity);
  }
}
