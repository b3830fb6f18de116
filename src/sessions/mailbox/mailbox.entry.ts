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
import { eventIn, type InboxEvent, openInbox } from "./items.ts";
import { EventRouter } from "./router.ts";
import { SessionStream } from "./stream.ts";
import { Subjects } from "./subjects.ts";
import { checkpointText, fitting, isLongWork, ROOM } from "./wording.ts";

export { eventText } from "./wording.ts";
export { inboxProblems } from "./problems.ts";
export { openInbox };

const RETRY_MS = 1000;
const HELD_BACK_MS = 2500;

export class Mailbox implements Disposable {
  readonly stream: SessionStream;
  readonly checkpoints: SessionCheckpoints;
  readonly #deps: MailboxDependencies;
  #inheriting: Promise<void> | undefined;

  constructor(options: MailboxOptions) {
    const { connection, clock, session } = options;
    const inbox = openInbox(connection.home, connection.agent.id, clock);
    inbox.expire(clock.now() - ENDED_KEPT_MS);
    const subjects = new Subjects(inbox, clock);
    subjects.prune();
    this.stream = new SessionStream(new EventRouter(inbox, subjects, options), options);
    this.checkpoints = new SessionCheckpoints(inbox, session);
    this.#deps = {
      ...options,
      inbox,
      subjects,
      stream: this.stream,
      checkpoints: this.checkpoints,
    };
  }

  [Symbol.dispose](): void {
    this.#deps.inbox[Symbol.dispose]();
  }

  pending(): InboxEvent[] {
    return this.#deps.inbox.pending({ recipient: this.#deps.session.id });
  }

  /** Throws `inbox_deleted` if the inbox is no longer the one that was opened. */
  assertPresent(): void {
    this.#deps.inbox.assertPresent();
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
    const { inbox, session, clock, log } = this.#deps;
    const { timeoutMs, signal, unless } = options;
    inbox.assertPresent();
    const deadline = clock.now() + timeoutMs;
    await within(clock, timeoutMs, this.#inheritAtStart());
    const probe = (): true | undefined => hasNews(this.#deps, options) && !unless?.() || undefined;
    const isAnyUnshown = (): true | undefined =>
      probe() ?? (inbox.count({ recipient: session.id, shown: false }) > 0 || undefined);
    const until = (check: typeof probe, mostMs: number): Promise<true | undefined> =>
      inbox.until(check, { timeoutMs: Math.min(mostMs, deadline - clock.now()), signal });
    while (await until(isAnyUnshown, Infinity)) {
      // What is held back becomes ready as time passes, which changes nothing in the inbox.
      const delivery = (probe() ?? await until(probe, HELD_BACK_MS)) &&
        await this.take(options).catch((error) => log(error) ?? sleep(clock, RETRY_MS, signal));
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
    return this.#finish(items, "answered");
  }

  async #finish(items: readonly InboxEvent[], note?: string): Promise<void> {
    if (!items.length) return;
    const { inbox, session, clock } = this.#deps;
    noteInterest(session, "wrote", items.map(({ id }) => eventKey(id)), clock.now());
    // The leases first: were we killed in between, an event that is still pending gets another try.
    const releasing = releaseFor(this.#deps, items);
    inbox.transaction(() => items.forEach(({ id }) => inbox.markProcessed(id, note)));
    await releasing;
  }

  /** Closes an event without an answer, and ends the work that it began. Says whether it could. */
  async close(eventId: number, note?: string): Promise<boolean> {
    const item = this.#deps.inbox.get(String(eventId));
    if (item?.recipient !== this.#deps.session.id) return false;
    const { conversation } = this.#deps.leases();
    const subject = item.topic ?? "";
    // Its first answer leaves such an event processed, and its subject reserved.
    const endsWork = isLongWork(eventIn(item)) && conversation.read()?.leases[subject];
    if (item.processedAt && !endsWork) return false;
    if (endsWork) await conversation.apply({ type: "work_ended", subject });
    await this.#finish([item], note);
    return true;
  }

  /** One page of this repository's checkpoints. */
  checkpointsText(filter: { topic?: string; includeCompleted?: boolean }, offset: number): string {
    const rest = this.checkpoints.list(filter).slice(offset);
    const page = fitting(rest, checkpointText, ROOM).map(checkpointText);
    const more = `${rest.length - page.length} more: call again with offset ${
      offset + page.length
    }.`;
    return [...page, ...page.length < rest.length ? [more] : []].join("\n\n");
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
