/**
 * Posts on their way to Papaya. Each stays in the ledger until Papaya has it, so neither an outage
 * nor a restart loses one.
 *
 * The posts of one queue, such as a subject's, go in order. No queue holds up another.
 *
 * @module
 */

import { retryDelayMs } from "../../lib/backoff.ts";
import { Alarm, type Clock, steady } from "../../lib/clock.ts";
import { messageOf } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { isApiError } from "../../papaya/api_error.ts";
import type { Database } from "../ledger/database.ts";
import type { Posted, Poster } from "./poster.ts";
import type { Emit } from "./events.ts";
import type { Post, Try } from "./post.ts";
import { ownerNotice } from "./wording.ts";

const AT_ONCE = 4;
/** At the longest delay, this is about a day of Papaya failing one post while it takes others. */
const MOST_SERVER_ERRORS = 4000;

interface Entry {
  /** Absent if the ledger could not take it. */
  id: number | undefined;
  post: Post;
  lost?: Try;
}

interface Queue {
  entries: Entry[];
  dueAt: number;
  failures: number;
  sending: boolean;
  /** Called after each try. */
  watchers: Set<() => void>;
}

export interface OutboxDependencies {
  ledger: Database;
  poster: Pick<Poster, "send">;
  clock: Clock;
  emit: Emit;
}

export class Outbox {
  readonly #deps: OutboxDependencies;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #queues = new Map<string, Queue>();
  /** Rows that `hold` stored, by queue. */
  readonly #held = new Map<string, number | undefined>();
  /** When Papaya as a whole is worth trying again. */
  #pausedUntil = 0;

  /** Only the holder of the listener's lock may open it. */
  constructor(deps: OutboxDependencies) {
    this.#deps = deps;
    this.#clock = steady(deps.clock);
    this.#alarm = new Alarm(deps.clock);
    const rows = deps.ledger.all<{ id: number; queue: string; post: string; lost: string | null }>(
      "SELECT * FROM outbox ORDER BY id",
    );
    for (const { id, queue, ...row } of rows) {
      const [post, lost] = [
        tryParse(row.post) as Post | undefined,
        tryParse(row.lost ?? "") as Try,
      ];
      if (post?.type) this.#enqueue(queue, { id, post, lost });
      else {
        deps.emit({ type: "report_dropped", about: queue, what: "report", why: "damaged" });
        this.#forget(id);
      }
    }
  }

  get size(): number {
    return this.#queues.values().reduce((sum, { entries }) => sum + entries.length, 0);
  }

  has(queue: string, type?: Post["type"]): boolean {
    return this.#queues.get(queue)?.entries.some(({ post }) => !type || post.type === type) ??
      false;
  }

  /** Stores what is to be posted if this process dies before its next `add` to this queue. */
  hold(queue: string, post: Post): void {
    this.#held.set(queue, this.#insert(queue, post));
    this.#deps.ledger.flush();
  }

  /** Never throws: with a full disk the post is still sent, from memory. */
  add(about: string, post: Post): void {
    // The owner's messages must not hold up a subject's release.
    const queue = post.type === "owner" ? "owner" : about;
    const id = this.#stored(() =>
      this.#deps.ledger.transaction(() => {
        this.#forget(this.#held.get(queue));
        return this.#insert(queue, post);
      })
    );
    // Should the held row outlive a failed write, it goes when this post has been sent.
    this.#enqueue(queue, { id: id ?? this.#held.get(queue), post });
    this.#held.delete(queue);
  }

  /**
   * Resolves when a queue is empty, or `signal` aborts. Unless it holds a post of the type `needed`,
   * a failed try ends the wait too.
   */
  sent(name: string, needed: Post["type"], signal: AbortSignal): Promise<void> {
    const queue = this.#queues.get(name);
    if (!queue) return Promise.resolve();
    return new Promise((resolve) => {
      const check = (): void => {
        const failing = Math.max(queue.dueAt, this.#pausedUntil) > this.#clock.now();
        const waits = queue.entries.some(({ post }) => !failing || post.type === needed);
        if (waits && !signal.aborted) return;
        queue.watchers.delete(check);
        signal.removeEventListener("abort", check);
        resolve();
      };
      queue.watchers.add(check);
      signal.addEventListener("abort", check);
      check();
    });
  }

  /** Posts until `closing` aborts, then gives each queue a last try, which `giveUp` cuts short. */
  async run(closing: AbortSignal, giveUp: AbortSignal): Promise<void> {
    const sending = new Set<Promise<void>>();
    const fill = (): number => {
      const now = this.#clock.now();
      let wakeAt = Infinity;
      for (const [name, queue] of this.#queues) {
        if (sending.size >= AT_ONCE) break;
        const dueAt = Math.max(queue.dueAt, this.#pausedUntil);
        if (queue.sending) continue;
        if (dueAt > now) wakeAt = Math.min(wakeAt, dueAt);
        else {
          const done = this.#drain(name, queue, giveUp).finally(() => {
            sending.delete(done);
            this.#alarm.ring();
          });
          sending.add(done);
        }
      }
      return wakeAt - now;
    };
    while (!closing.aborted) await this.#alarm.wait(fill(), closing);

    this.#pausedUntil = 0;
    for (const queue of this.#queues.values()) queue.dueAt = 0;
    for (fill(); sending.size; giveUp.aborted || fill()) await Promise.race(sending);
  }

  /** Sends a queue's posts until one has to wait. Never rejects. */
  async #drain(name: string, queue: Queue, signal: AbortSignal): Promise<void> {
    queue.sending = true;
    while (queue.entries.length) {
      const entry = queue.entries[0]!;
      const outcome = await this.#deps.poster.send(entry.post, {
        lost: entry.lost,
        note: (attempt) => this.#noteTry(entry, attempt),
        signal,
      }).catch((error) => this.#afterFailure(name, queue, error, signal));
      if (outcome.state === "wait") {
        queue.dueAt = this.#clock.now() + outcome.ms;
        break;
      }
      if (outcome.state !== "sent") this.#giveUp(name, entry.post, outcome);
      queue.entries.shift();
      queue.failures = 0;
      if (this.#pausedUntil <= this.#clock.now()) this.#pausedUntil = 0;
      this.#stored(() => this.#forget(entry.id));
    }
    queue.sending = false;
    if (!queue.entries.length) this.#queues.delete(name);
    // A pause ends the wait of other queues' watchers too.
    const told = this.#pausedUntil > this.#clock.now()
      ? [queue, ...this.#queues.values()]
      : [queue];
    for (const { watchers } of told) watchers.forEach((check) => check());
  }

  #afterFailure(name: string, queue: Queue, error: unknown, signal: AbortSignal): Posted {
    const ms = retryDelayMs(error, ++queue.failures, { random: this.#clock.random });
    const everyone = isApiError(error) &&
      (error.status === undefined || error.status === 401 || error.retryAfterMs !== undefined);
    const lasting = queue.entries[0]!.post.type === "completion";
    if (!everyone && !lasting && queue.failures > MOST_SERVER_ERRORS) {
      return { state: "refused", reason: messageOf(error) };
    }
    const alreadySaid = queue.failures > 1 || everyone && this.#pausedUntil > 0;
    if (everyone) this.#pausedUntil = this.#clock.now() + ms;
    if (!alreadySaid && !signal.aborted) {
      this.#deps.emit({
        type: "request_failed",
        request: "report",
        about: name,
        error,
        retryInMs: ms,
      });
    }
    return { state: "wait", ms };
  }

  /** Words that their readers may not get are passed to the owner, so that they are not lost. */
  #giveUp(
    name: string,
    post: Post,
    { state, reason }: Extract<Posted, { reason: string }>,
  ): void {
    const what = post.type === "completion" ? "result" : post.type;
    this.#deps.emit({ type: "report_dropped", about: name, what, why: state, reason });
    if (post.type !== "reply") return;
    const news = `My post on ${name} ${state === "uncertain" ? "may be lost" : `was ${state}`}.`;
    const text = ownerNotice(news, post.text, reason);
    this.add(name, { type: "owner", text, key: `${state}-${name}` });
  }

  #enqueue(name: string, entry: Entry): void {
    const fresh = (): Queue => ({
      entries: [],
      dueAt: 0,
      failures: 0,
      sending: false,
      watchers: new Set(),
    });
    this.#queues.getOrInsertComputed(name, fresh).entries.push(entry);
    this.#alarm.ring();
  }

  #insert(queue: string, post: Post): number {
    const sql = "INSERT INTO outbox (queue, post) VALUES (?, ?) RETURNING id";
    return this.#deps.ledger.number(sql, queue, JSON.stringify(post));
  }

  #noteTry(entry: Entry, attempt: Try | undefined): void {
    entry.lost = attempt;
    this.#stored(() => {
      const { ledger } = this.#deps;
      ledger.run("UPDATE outbox SET lost = ? WHERE id = ?", JSON.stringify(attempt), entry.id);
      ledger.flush();
    });
  }

  #forget(id: number | undefined): void {
    this.#deps.ledger.run("DELETE FROM outbox WHERE id = ?", id);
  }

  #stored<T>(write: () => T): T | undefined {
    try {
      return write();
    } catch (error) {
      this.#deps.emit({ type: "report_unsaved", error });
      return undefined;
    }
  }
}
