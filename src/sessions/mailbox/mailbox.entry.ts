/**
 * One session's share of the inbox. A bundle of its own, loaded on first need.
 *
 * Showing an event is not finishing it. It is marked shown only once its text is out, and stays
 * pending until the session answers or says that it is done.
 *
 * @module
 */

import { apiOf } from "../../agent/connection.ts";
import { logHook } from "../../home/hook_log.ts";
import type { Checkpoint, NewCheckpoint } from "../../inbox/checkpoints.ts";
import type { Inbox } from "../../inbox/inbox.ts";
import { sleep, within } from "../../lib/clock.ts";
import { messageOf, UserError } from "../../lib/errors.ts";
import { exists } from "../../lib/files.ts";
import { lock, tryLock } from "../../lib/lock.ts";
import { counted } from "../../lib/text.ts";
import { bid } from "./bidding.ts";
import type { Conversation } from "../conversation/store.ts";
import { scopedId } from "./checkpoint_id.ts";
import { eventKey, noteInterest } from "../routing/interests.ts";
import { subjectKeys } from "../routing/keys.ts";
import { isRefusal, SessionLeases } from "../conversation/leases.ts";
import { adoptEvents, leftCheckpoints, type Successor, untoldCheckpoints } from "./handover.ts";
import { EventRouter, type InboxEvent, openInbox, type StoredEvent } from "./items.ts";
import { ENDED_KEPT_MS, type Session } from "../registry.ts";
import { SessionStream, type StreamOptions } from "./stream.ts";
import { checkpointText, eventText, LETTERS_FOOTER } from "./wording.ts";

export { eventText, openInbox };

/** Text for the model. Until `settle` is called, nothing else is shown to this session. */
export interface Delivery {
  readonly text: string;
  readonly items: readonly InboxEvent[];
  /** Says whether the text got out. If it did not, it will be offered again. */
  settle(sent: boolean): void;
}

export interface TakeOptions {
  /** @default 20 */
  limit?: number;
  /** In characters. Hosts cut a hook's output at 10,000. @default 9000 */
  room?: number;
  /** Include what was shown before and is still pending. */
  again?: boolean;
  /** Leave inherited checkpoints for a reader that can show them. */
  eventsOnly?: boolean;
}

export interface MailboxOptions extends StreamOptions {
  session: Session;
  /** The conversation that the session serves now. */
  conversation(): Conversation;
}

const MOST_CHECKPOINTS_TOLD = 3;
const RETRY_MS = 1000;

export class Mailbox implements Disposable {
  readonly stream: SessionStream;
  readonly #options: MailboxOptions;
  readonly #inbox: Inbox<StoredEvent>;
  readonly #successor: Successor;
  #inherited: Checkpoint[] = [];
  #inheriting: Promise<void> | undefined;

  constructor(options: MailboxOptions) {
    const { connection, clock } = options;
    this.#options = options;
    this.#inbox = openInbox(connection.home, connection.agent.id, clock);
    this.#inbox.expire(clock.now() - ENDED_KEPT_MS);
    this.#successor = { ...options, home: connection.home, inbox: this.#inbox };
    this.stream = new SessionStream(new EventRouter(this.#inbox, connection, clock), options);
  }

  [Symbol.dispose](): void {
    this.#inbox[Symbol.dispose]();
  }

  pending(limit?: number): InboxEvent[] {
    return this.#inbox.pending({ recipient: this.#options.session.id, limit });
  }

  item(eventId: number): InboxEvent | undefined {
    const item = this.#inbox.get(String(eventId));
    const ours = item?.recipient === this.#options.session.id && !item.processedAt;
    return ours ? item : undefined;
  }

  count(): number {
    return this.#inbox.count({ recipient: this.#options.session.id });
  }

  /** Takes over what ended sessions left here, replies that came after their end included. */
  async inherit({ unasked = false } = {}): Promise<void> {
    const { session, connection, conversation } = this.#options;
    // Asking is what makes the session find out which conversation it serves.
    conversation();
    const all = session.predecessors(connection.home);
    const own = all.filter((other) => session.continues(other));
    const ended = unasked && own.length ? own : all;
    if (!ended.length) return;
    const others = ended.filter((other) => !own.includes(other));
    this.#inherited = leftCheckpoints(this.#successor, others).slice(0, MOST_CHECKPOINTS_TOLD);
    await this.stream.catchUp().catch((error) => this.#log(error));
    for (const other of ended) {
      await adoptEvents(this.#successor, other).catch((error) => this.#log(error));
    }
  }

  /** Unasked, only a new session inherits: a neighbour that ends later is not its business. */
  #inheritOnce(): Promise<void> {
    if (exists(this.#options.session.file("inherited"))) this.#inheriting ??= Promise.resolve();
    return this.#inheriting ??= this.inherit({ unasked: true })
      .then(() => this.#closeInheritance())
      .catch((error) => this.#inheriting = this.#log(error));
  }

  /** Until every checkpoint has been told, the session's other processes inherit too. */
  #closeInheritance(): void {
    if (this.#untold().length) return;
    Deno.writeTextFileSync(this.#options.session.file("inherited"), "", { mode: 0o600 });
  }

  /** The inherited checkpoints that no process has told yet, and that the session has not replaced. */
  #untold(): Checkpoint[] {
    const own = this.#options.session.id;
    return this.#inherited.filter(({ id }) =>
      (untoldCheckpoints(this.#inbox).get(id) ?? own) !== own
    );
  }

  #hasNews({ again, eventsOnly }: TakeOptions): boolean {
    return this.#ready(again, 1).length > 0 || (!eventsOnly && this.#untold().length > 0);
  }

  /** What there is to show now, if anything. Rejects if that is nothing because a bid failed. */
  async take(options: TakeOptions = {}): Promise<Delivery | undefined> {
    const { limit = 20, room = 9000, again, eventsOnly } = options;
    if (!this.#hasNews(options)) return undefined;
    using held = new DisposableStack();
    held.use(await lock(this.#options.session.file("showing"), { timeoutMs: 10_000 }));

    const checkpoints = fitting(eventsOnly ? [] : this.#untold(), checkpointText, room / 2);
    const left = room - LETTERS_FOOTER.length - checkpoints.map(checkpointText).join("").length;
    const tried = new Set<string>();
    let items: InboxEvent[] = [];
    while (!items.length) {
      const batch = fitting(this.#ready(again, limit, tried), eventText, left - 200);
      if (!batch.length) break;
      for (const { id } of batch) tried.add(id);
      items = await this.#won(batch);
    }
    if (!items.length && !checkpoints.length) return undefined;

    const more = this.#ready(false, 1000, tried);
    const parts = [
      ...checkpoints.length ? ["An earlier session here left unfinished work."] : [],
      ...checkpoints.map(checkpointText),
      ...items.map(eventText),
      ...items.length ? [LETTERS_FOOTER] : [],
      ...more.length ? [`${counted(more.length, "more event")} to come: call papaya_inbox.`] : [],
    ];
    const turn = held.move();
    const shownAt = this.#options.clock.now();
    const settle = (sent: boolean): void => {
      using _turn = turn;
      if (!sent) return;
      noteInterest(this.#options.session, "shown", items.map(({ id }) => eventKey(id)), shownAt);
      this.#inbox.transaction(() => {
        for (const { id } of items) this.#inbox.markShown(id, shownAt);
        for (const { id } of checkpoints) untoldCheckpoints(this.#inbox).delete(id);
      });
      if (checkpoints.length) this.#closeInheritance();
    };
    return { text: parts.join("\n\n"), items, settle };
  }

  /** Like `take`, but for a hook: it gives up after `ms`, and never rejects. */
  async takeWithin(ms: number, options?: TakeOptions): Promise<Delivery | undefined> {
    const taking = this.#inheritOnce().then(() => this.take(options)).catch((error) =>
      this.#log(error)
    );
    const delivery = await within(this.#options.clock, ms, taking);
    if (!delivery) taking.then((late) => late?.settle(false));
    return delivery;
  }

  /** Waits until there is something to show. `unless` can hold it back meanwhile. */
  async wait(
    { timeoutMs, signal, unless, ...options }: TakeOptions & {
      timeoutMs: number;
      signal: AbortSignal;
      unless?(): boolean;
    },
  ): Promise<Delivery | undefined> {
    const { clock } = this.#options;
    const deadline = clock.now() + timeoutMs;
    await within(clock, timeoutMs, this.#inheritOnce());
    const probe = (): true | undefined => this.#hasNews(options) && !unless?.() || undefined;
    while (await this.#inbox.until(probe, { timeoutMs: deadline - clock.now(), signal })) {
      const delivery = await this.take(options).catch(async (error) => {
        this.#log(error);
        await sleep(clock, RETRY_MS, signal);
      });
      if (delivery) return delivery;
      if (clock.now() >= deadline) break;
    }
    return undefined;
  }

  /** Tells a monitor that the model is already waiting, for as long as this is held. */
  announceWaiting(): Disposable | undefined {
    return tryLock(this.#options.session.file("waiting"));
  }

  /** Finishes the shown events that a write to `keys` answers. */
  async answered(keys: readonly string[], writtenAt: number): Promise<void> {
    const shown = this.#inbox.pending({ recipient: this.#options.session.id, shown: true });
    await this.finish(
      shown.filter(({ body, shownAt }) =>
        shownAt! <= writtenAt && body.keys.some((key) => keys.includes(key))
      ),
      "answered",
    );
  }

  async finish(items: readonly InboxEvent[], note?: string): Promise<void> {
    if (!items.length) return;
    const { session, clock } = this.#options;
    noteInterest(session, "wrote", items.map(({ id }) => eventKey(id)), clock.now());
    // The leases first: were we killed in between, an event that is still pending gets another try.
    const releasing = this.#release(items);
    this.#inbox.transaction(() => items.forEach(({ id }) => this.#inbox.markProcessed(id, note)));
    await releasing.catch((error) => this.#log(error));
  }

  saveCheckpoint(given: Omit<NewCheckpoint, "scope">): void {
    const { session } = this.#options;
    const scope = session.entry.repository;
    const id = scopedId(scope, given.id);
    session.markUsed();
    this.#inbox.transaction(() => {
      const untold = untoldCheckpoints(this.#inbox);
      untold.set(id, session.id);
      untold.keepNewest(1000);
      this.#inbox.checkpoints.save({ ...given, id, scope }, (folder) => !exists(folder));
    });
  }

  checkpointsText(filter: { topic?: string; includeCompleted: boolean }): string {
    const scope = this.#options.session.entry.repository;
    return this.#inbox.checkpoints.list({ ...filter, scope }).map(checkpointText).join("\n\n");
  }

  /** Those that may be bid for, new ones first. */
  #ready(again: boolean | undefined, limit: number, except?: ReadonlySet<string>): InboxEvent[] {
    const { session, clock } = this.#options;
    const ready: InboxEvent[] = [];
    for (const shown of again ? [false, true] : [false]) {
      for (let after = 0; ready.length < limit;) {
        const page = this.#inbox.pending({ recipient: session.id, shown, after, limit: 50 });
        if (!page.length) break;
        ready.push(
          ...page.filter(({ id, body }) =>
            !except?.has(id) && (body.notBefore ?? 0) <= clock.now()
          ),
        );
        after = page.at(-1)!.sequence;
      }
    }
    return ready.slice(0, limit);
  }

  /** The items that need no lease, and those whose lease we now have. */
  async #won(items: readonly InboxEvent[]): Promise<InboxEvent[]> {
    const { connection, session, clock } = this.#options;
    const conversation = this.#options.conversation();
    const bidder = { inbox: this.#inbox, api: apiOf(connection), conversation, clock };
    await this.#leases().returnAll().catch((error) => this.#log(error));
    // Our own release, if it is still to be made, would end the lease that we are about to take.
    const returning = conversation.read()?.returning.map(({ subject }) => subject) ?? [];
    const outcomes = await Promise.allSettled(
      Array.from(bySubject(items), async ([subject, group]) => {
        if (returning.includes(subject)) throw stillReturning(subject);
        return await bid(bidder, group) ? group : [];
      }),
    );
    const granted = outcomes.flatMap((each) => each.status === "fulfilled" ? each.value : []);
    // Someone may have answered and let go just before our bid, which only the stream can tell.
    if (granted.length) await this.stream.catchUp();
    const gone = granted.filter(({ id }) => {
      const item = this.#inbox.get(id);
      return !item || item.processedAt !== undefined;
    });
    await this.#release(gone).catch((error) => this.#log(error));
    const ours = granted.filter((item) => !gone.includes(item));
    const offered = ours.filter(({ body }) => body.route === "pool");
    noteInterest(
      session,
      "reserved",
      offered.flatMap(({ topic }) => subjectKeys(topic)),
      clock.now(),
    );
    const won = items.filter((item) => !item.body.actionable || ours.includes(item));
    // Trouble with one subject keeps no other back.
    for (const outcome of outcomes.filter((each) => each.status === "rejected")) {
      if (!won.length && !isRefusal(outcome.reason)) throw outcome.reason;
      this.#log(outcome.reason);
    }
    return won;
  }

  async #release(items: readonly InboxEvent[]): Promise<void> {
    if (!items.length) return;
    const leases = this.#leases();
    const events = items.map(({ id }) => Number(id));
    await Promise.all(Array.from(bySubject(items).keys(), (each) => leases.finish(each, events)));
    await leases.returnAll();
  }

  #leases(): SessionLeases {
    const { connection, conversation, clock } = this.#options;
    return new SessionLeases(conversation(), apiOf(connection), clock);
  }

  #log(error: unknown): undefined {
    logHook(this.#options.connection.home, "inbox", messageOf(error));
  }
}

function stillReturning(subject: string): UserError {
  return new UserError(`Papaya has not yet taken back this session's last lease on ${subject}.`, {
    hint: "Try again in a moment.",
  });
}

/** As many from the start as fit in `room`, but at least one. */
function fitting<T>(items: readonly T[], text: (item: T) => string, room: number): T[] {
  return items.filter((item, index) => (room -= text(item).length + 2) >= 0 || index === 0);
}

/** The items that need a lease. */
function bySubject(items: readonly InboxEvent[]): Map<string, InboxEvent[]> {
  return Map.groupBy(items.filter(({ body }) => body.actionable), ({ topic }) => topic!);
}
