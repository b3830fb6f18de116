/**
 * The `subscriptions/listen` requests of MCP 2026-07-28, in which a host hears only what it asked for.
 *
 * We acknowledge each ourselves, since it must outlast Papaya's stream and carry our own changes too.
 *
 * @module
 */

import { backoffMs, failuresAfter } from "../../lib/backoff.ts";
import { type Clock, sleep } from "../../lib/clock.ts";
import { parseExact, valueAt } from "../../lib/json.ts";
import { type Fields, notificationText, type Request } from "./message.ts";

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

export interface SubscriptionOptions {
  clock: Clock;
  send(text: string): void;
  /** Relays Papaya's stream for the request until it ends. `false` if there is no use in asking again. */
  follow(request: Request, signal: AbortSignal): Promise<boolean>;
}

export class Subscriptions {
  readonly #options: SubscriptionOptions;
  readonly #open = new Map<string, { request: Request; cancelled: AbortController }>();

  constructor(options: SubscriptionOptions) {
    this.#options = options;
  }

  /** Never rejects. */
  async open(request: Request): Promise<void> {
    const { clock, follow } = this.#options;
    const cancelled = new AbortController();
    const { signal } = cancelled;
    this.cancel(request.id);
    this.#open.set(request.id, { request, cancelled });
    this.#notify(request, ACKNOWLEDGED, { notifications: request.params.notifications ?? {} });
    for (let failures = 0; !signal.aborted;) {
      const startedAt = clock.now();
      if (!await follow(request, signal).catch(() => true)) return;
      failures = failuresAfter(clock.now() - startedAt, failures);
      await sleep(clock, backoffMs(failures), signal);
    }
  }

  cancel(id: string): void {
    this.#open.get(id)?.cancelled.abort();
    this.#open.delete(id);
  }

  /** `list` is `tools`, `prompts` or `resources`. */
  announce(list: string): void {
    for (const { request } of this.#open.values()) {
      const wanted = valueAt(request.params, "notifications", `${list}ListChanged`) === true;
      if (wanted) this.#notify(request, `notifications/${list}/list_changed`);
    }
  }

  #notify({ id }: Request, method: string, params?: Fields): void {
    const _meta = { "io.modelcontextprotocol/subscriptionId": parseExact(id) };
    this.#options.send(notificationText(method, { ...params, _meta }));
  }
}
