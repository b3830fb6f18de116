/**
 * A pass-through's place among the sessions of this machine.
 *
 * It costs almost nothing until the session writes somewhere or goes on call. Only then is the
 * inbox loaded and the stream followed. A fault in either is logged, and never reaches a call.
 *
 * @module
 */

import { logHook } from "../home/hook_log.ts";
import { sleep } from "../lib/clock.ts";
import { toggle } from "../lib/env.ts";
import { messageOf } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { interestsOf, noteInterest, replaceInterests, type Touch } from "./routing/interests.ts";
import { Session } from "./registry.ts";
import type { Delivery, Mailbox, MailboxOptions, TakeOptions } from "./mailbox/mailbox.entry.ts";

export interface PresenceOptions extends Omit<MailboxOptions, "session"> {
  id: string;
  host: string;
  cwd: string;
  repository: string;
  plugin: boolean;
  /** Without it the session is only listed, so that its hooks can find who it acts as. */
  hub: boolean;
}

const RETRY_MS = 30_000;

export class Presence {
  readonly session: Session;
  readonly options: PresenceOptions;
  readonly #held: Disposable;
  #mailbox: Promise<Mailbox> | undefined;
  #attending: AbortController | undefined;
  #mayInherit: boolean | undefined;

  constructor(options: PresenceOptions) {
    const { connection, clock, env, id, host, cwd, repository, plugin, hub } = options;
    const { home, agent, harness, workspaceId } = connection;
    this.options = options;
    const { session, presence } = Session.register(home, {
      ...{ id, pid: Deno.pid, host, harness, plugin, hub, cwd, repository, workspaceId },
      ...{ agentId: agent.id, agentRef: agent.ref, connectionId: connection.id },
      startedAt: clock.now(),
    });
    this.session = session;
    this.#held = presence;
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
  tend(): void {
    if (this.options.hub && this.session.isAttentive()) {
      if (!this.#attending) this.#attend((this.#attending = new AbortController()).signal);
    } else {
      this.#attending?.abort();
      this.#attending = undefined;
    }
  }

  /** For a hook. Never rejects. */
  async mail(ms: number, options: TakeOptions): Promise<Delivery | undefined> {
    try {
      const { hub, connection } = this.options;
      this.#mayInherit ??= hub && this.session.predecessors(connection.home).length > 0;
      if (!this.#mailbox && !this.#mayInherit) return undefined;
      return await (await this.mailbox()).takeWithin(ms, options);
    } catch (error) {
      this.#mayInherit = false;
      return this.#log(error);
    }
  }

  leave(): void {
    this.#attending?.abort();
    this.#held[Symbol.dispose]();
    if (!this.session.usedAt()) remove(this.session.folder);
  }

  async #attend(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(this.options.clock, RETRY_MS, signal)) {
      await this.mailbox().then(({ stream }) => stream.attend(signal)).catch((e) => this.#log(e));
    }
  }

  #note(touch: Touch, keys: readonly string[], at: number): void {
    noteInterest(this.session, touch, keys, at);
    if (!this.#attending) this.#afterReply(() => this.tend());
  }

  /** Lets the forwarded call's result go out first. */
  #afterReply(work: () => unknown): void {
    sleep(this.options.clock, 1).then(work).catch((error) => this.#log(error));
  }

  #log(error: unknown): undefined {
    logHook(this.options.connection.home, "inbox", messageOf(error));
  }
}
