/**
 * One session's share of the inbox. A bundle of its own, loaded on first need.
 *
 * @module
 */

import { sleep, within } from "../../lib/clock.ts";
import { exists } from "../../lib/files.ts";
import { ENDED_KEPT_MS } from "../registry.ts";
import { eventKey, noteInterest } from "../routing/interests.ts";
import { releaseFor } from "./bidding.ts";
import { SessionCheckpoints } from "./checkpoints.ts";
import { type Delivery, hasNews, take, type TakeOptions } from "./delivery.ts";
import type { MailboxDependencies, MailboxOptions } from "./dependencies.ts";
import { inherit } from "./handover.ts";
import { type InboxEvent, openInbox } from "./items.ts";
import { EventRouter } from "./router.ts";
import { SessionStream } from "./stream.ts";
import { checkpointText } from "./wording.ts";

export { eventText } from "./wording.ts";
export { openInbox };

const RETRY_MS = 1000;

export class Mailbox implements Disposable {
  readonly stream: SessionStream;
  readonly checkpoints: SessionCheckpoints;
  readonly #deps: MailboxDependencies;
  #inheriting: Promise<void> | undefined;

  constructor(options: MailboxOptions) {
    const { connection, clock, session } = options;
    const inbox = openInbox(connection.home, connection.agent.id, clock);
    inbox.expire(clock.now() - ENDED_KEPT_MS);
    this.stream = new SessionStream(new EventRouter(inbox, options), options);
    this.checkpoints = new SessionCheckpoints(inbox, session);
    this.#deps = { ...options, inbox, stream: this.stream, checkpoints: this.checkpoints };
  }

  [Symbol.dispose](): void {
    this.#deps.inbox[Symbol.dispose]();
  }

  pending(): InboxEvent[] {
    return this.#deps.inbox.pending({ recipient: this.#deps.session.id });
  }

  item(eventId: number): InboxEvent | undefined {
    const item = this.#deps.inbox.get(String(eventId));
    return item?.recipient === this.#deps.session.id && !item.processedAt ? item : undefined;
  }

  count(): number {
    return this.#deps.inbox.count({ recipient: this.#deps.session.id });
  }

  inherit(): Promise<void> {
    return inherit(this.#deps);
  }

  take(options: TakeOptions = {}): Promise<Delivery | undefined> {
    return take(this.#deps, options);
  }

  /** Like `take`, but for a hook: it gives up after `ms`, and never rejects. */
  async takeWithin(ms: number, options?: TakeOptions): Promise<Delivery | undefined> {
    const taking = this.#inheritAtStart().then(() => this.take(options)).catch(this.#deps.log);
    const delivery = await within(this.#deps.clock, ms, taking);
    if (!delivery) taking.then((late) => late?.settle(false));
    return delivery;
  }

  /** Waits until there is something to show. `unless` can hold it back meanwhile. */
  async wait(
    options: TakeOptions & { timeoutMs: number; signal: AbortSignal; unless?(): boolean },
  ): Promise<Delivery | undefined> {
    const { inbox, clock, log } = this.#deps;
    const { timeoutMs, signal, unless } = options;
    const deadline = clock.now() + timeoutMs;
    await within(clock, timeoutMs, this.#inheritAtStart());
    const probe = (): true | undefined => hasNews(this.#deps, options) && !unless?.() || undefined;
    while (await inbox.until(probe, { timeoutMs: deadline - clock.now(), signal })) {
      const delivery = await this.take(options).catch((error) =>
        log(error) ?? sleep(clock, RETRY_MS, signal)
      );
      if (delivery) return delivery;
      if (clock.now() >= deadline) break;
    }
    return undefined;
  }

  /** Finishes the shown events that a write to `keys` answers. */
  answered(keys: readonly string[], writtenAt: number): Promise<void> {
    const items = this.#deps.inbox.pending({ recipient: this.#deps.session.id, shown: true })
      .filter(({ body, shownAt }) =>
        shownAt! <= writtenAt && body.keys.some((key) => keys.includes(key))
      );
    return this.finish(items, "answered");
  }

  async finish(items: readonly InboxEvent[], note?: string): Promise<void> {
    if (!items.length) return;
    const { inbox, session, clock } = this.#deps;
    noteInterest(session, "wrote", items.map(({ id }) => eventKey(id)), clock.now());
    // The leases first: were we killed in between, an event that is still pending gets another try.
    const releasing = releaseFor(this.#deps, items);
    inbox.transaction(() => items.forEach(({ id }) => inbox.markProcessed(id, note)));
    await releasing;
  }

  checkpointsText(filter: { topic?: string; includeCompleted?: boolean }): string {
    return this.checkpoints.list(filter).map(checkpointText).join("\n\n");
  }

  /** Takes over ended sessions' events only at start, or on `papaya_inbox`. */
  #inheritAtStart(): Promise<void> {
    const { session, log } = this.#deps;
    if (exists(session.file("inherited"))) return Promise.resolve();
    return this.#inheriting ??= inherit(this.#deps, { atStart: true })
      // Until every checkpoint has been told, the session's other processes inherit too.
      .then(() => void (this.checkpoints.untold().length || session.mark("inherited")))
      .catch((error) => this.#inheriting = log(error));
  }
}
