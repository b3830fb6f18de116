/**
 * A pass-through's place among the sessions of this machine.
 *
 * It costs almost nothing until the session writes somewhere or goes on call. Only then is the
 * inbox loaded and the stream followed. A fault in either is logged, and never reaches a call.
 *
 * @module
 */

import { sleep } from "../lib/clock.ts";
import { toggle } from "../lib/env.ts";
import { remove } from "../lib/files.ts";
import { interestsOf, noteInterest, replaceInterests, type Touch } from "./routing/interests.ts";
import { Session } from "./registry.ts";
import type { Delivery, TakeOptions } from "./mailbox/delivery.ts";
import type { MailboxOptions } from "./mailbox/dependencies.ts";
import type { Mailbox } from "./mailbox/mailbox.entry.ts";

export interface LiveSessionOptions extends Omit<MailboxOptions, "session"> {
  id: string;
  host: string;
  cwd: string;
  repository: string;
  plugin: boolean;
  /** Without it the session is only listed, so that its hooks can find who it acts as. */
  hub: boolean;
}

const RETRY_MS = 30_000;

export class LiveSession {
  readonly session: Session;
  readonly options: LiveSessionOptions;
  readonly #held: Disposable;
  #mailbox: Promise<Mailbox> | undefined;
  #following: AbortController | undefined;
  #mayInherit: boolean | undefined;

  constructor(options: LiveSessionOptions) {
    const { connection, clock, env, id, host, cwd, repository, plugin, hub } = options;
    const { home, agent, harness, workspaceId } = connection;
    this.options = options;
    const { session, held } = Session.register(home, {
      ...{ id, pid: Deno.pid, host, harness, plugin, hub, cwd, repository, workspaceId },
      ...{ agentId: agent.id, agentRef: agent.ref, connectionId: connection.id },
      startedAt: clock.now(),
    });
    this.session = session;
    this.#held = held;
    if (hub && toggle(env, "PAPAYA_ON_CALL")) session.setOnCall(true, clock.now());
  }

  mailbox(): Promise<Mailbox> {
    return this.#mailbox ??= import("./mailbox/mailbox.entry.ts")
      .then(({ Mailbox }) => new Mailbox({ ...this.options, session: this.session }))
      .catch((error) => {
        this.#mailbox = undefined;
        throw error;
      });
  }

  /** A conversation that is resumed, or whose server was restarted, keeps getting its replies. */
  serves(conversation: string): void {
    const { connection: { home }, clock, hub } = this.options;
    const { session } = this;
    session.describe({ conversation });
    const now = clock.now();
    Session.prune(home, now);
    if (!hub) return;
    const earlier = session.predecessors(home).filter((s) => session.continues(s)).reverse();
    const interests = earlier.flatMap((each) => [...interestsOf(each, now)]);
    if (interests.length) {
      replaceInterests(session, new Map([...interests, ...interestsOf(session, now)]));
    }
  }

  /** The session said something at `keys`, which may be the answer to an event. */
  wrote(keys: readonly string[], at: number): void {
    if (!this.options.hub) return;
    this.#note("wrote", keys, at);
    this.#afterReply(async () => await (await this.mailbox()).answered(keys, at));
  }

  reserved(keys: readonly string[], at: number): void {
    if (this.options.hub) this.#note("reserved", keys, at);
  }

  /** Follows the stream exactly while something may come for the session. */
  followIfNeeded(): void {
    if (this.options.hub && this.session.expectsEvents()) {
      if (!this.#following) this.#follow((this.#following = new AbortController()).signal);
    } else {
      this.#following?.abort();
      this.#following = undefined;
    }
  }

  /** For a hook. Never rejects. */
  async events(ms: number, options: TakeOptions): Promise<Delivery | undefined> {
    try {
      const { hub, connection } = this.options;
      this.#mayInherit ??= hub && this.session.predecessors(connection.home).length > 0;
      if (!this.#mailbox && !this.#mayInherit) return undefined;
      return await (await this.mailbox()).takeWithin(ms, options);
    } catch (error) {
      this.#mayInherit = false;
      return this.options.log(error);
    }
  }

  leave(): void {
    this.#following?.abort();
    this.#held[Symbol.dispose]();
    if (!this.session.usedAt()) remove(this.session.folder);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(this.options.clock, RETRY_MS, signal)) {
      await this.mailbox().then(({ stream }) => stream.follow(signal)).catch(this.options.log);
    }
  }

  #note(touch: Touch, keys: readonly string[], at: number): void {
    noteInterest(this.session, touch, keys, at);
    if (!this.#following) this.#afterReply(() => this.followIfNeeded());
  }

  /** Lets the forwarded call's result go out first. */
  #afterReply(work: () => unknown): void {
    sleep(this.options.clock, 1).then(work).catch(this.options.log);
  }
}
