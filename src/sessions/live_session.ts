/**
 * A pass-through's place among the sessions of this machine.
 *
 * It costs almost nothing until the session writes somewhere or goes on call. Only then is the
 * inbox loaded and the stream followed. A fault in either never reaches a forwarded call: what
 * could not be saved is tried again.
 *
 * @module
 */

import { configPath } from "../home/config.ts";
import { HOSTS } from "../hosts/registry.ts";
import { sleep } from "../lib/clock.ts";
import { toggle } from "../lib/env.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { exists, remove } from "../lib/files.ts";
import type { Delivery, TakeOptions } from "./mailbox/delivery.ts";
import type { MailboxOptions } from "./mailbox/dependencies.ts";
import type { Mailbox } from "./mailbox/mailbox.entry.ts";
import { pruneSessions } from "./prune.ts";
import { nameIn, Session } from "./registry.ts";
import { interestsOf, noteInterest, replaceInterests, type Touch } from "./routing/interests.ts";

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
  readonly options: LiveSessionOptions;
  readonly #session: Session;
  /** What the session did, until the disk has taken it. */
  readonly #unsaved: { touch: Touch; keys: readonly string[]; at: number }[] = [];
  #held: Disposable | undefined;
  #mailbox: Promise<Mailbox> | undefined;
  #following: AbortController | undefined;
  #mayInherit: boolean | undefined;

  constructor(options: LiveSessionOptions) {
    const { connection, clock, env, id, host, cwd, repository, plugin, hub } = options;
    this.options = options;
    this.#session = Session.create(connection.home, {
      id,
      name: nameIn(env),
      pid: Deno.pid,
      host,
      harness: connection.harness,
      plugin,
      hub,
      cwd,
      repository,
      workspaceId: connection.workspaceId,
      agentId: connection.agent.id,
      agentRef: connection.agent.ref,
      connectionId: connection.id,
      startedAt: clock.now(),
    });
  }

  /** Registered, with all that it did saved. Throws while that cannot be. */
  get session(): Session {
    const { connection: { home }, hub, env, clock } = this.options;
    const session = this.#session;
    if (this.#held && !exists(session.file("session.json"))) this.#letGo();
    if (!this.#held) {
      if (!exists(configPath(home))) {
        throw new UserError(`${home} has been deleted, so this session gets no replies.`, {
          hint: "Run papaya-agent connect",
          code: "home_deleted",
        });
      }
      this.#held = session.register();
      if (hub && toggle(env, "PAPAYA_ON_CALL")) session.setOnCall(true, clock.now());
    }
    for (let first; (first = this.#unsaved[0]); this.#unsaved.shift()) {
      const { touch, keys, at } = first;
      noteInterest(session, touch, keys, at);
      if (touch === "wrote") {
        this.#afterReply(async () => await (await this.mailbox()).answered(keys, at));
      }
    }
    return session;
  }

  /** Opens the inbox again if it has been deleted or set aside meanwhile. */
  async mailbox(): Promise<Mailbox> {
    const { session } = this;
    const opening = this.#mailbox ??= import("./mailbox/mailbox.entry.ts")
      .then(({ Mailbox }) => new Mailbox({ ...this.options, session }));
    try {
      const mailbox = await opening;
      mailbox.assertPresent();
      return mailbox;
    } catch (error) {
      if (this.#mailbox === opening) this.#mailbox = undefined;
      if (!isUserError(error, "inbox_deleted")) throw error;
      this.#stopFollowing();
      return await this.mailbox();
    }
  }

  /** A conversation that is resumed, or whose server was restarted, keeps getting its replies. */
  serves(conversation: string): void {
    const { connection: { home }, clock, hub } = this.options;
    const { session } = this;
    session.describe({ conversation });
    const now = clock.now();
    this.#afterReply(() => pruneSessions(home, now));
    if (!hub) return;
    const earlier = session.predecessors().filter((s) => session.continues(s)).reverse();
    const interests = earlier.flatMap((each) => [...interestsOf(each, now)]);
    if (interests.length) {
      replaceInterests(session, new Map([...interests, ...interestsOf(session, now)]));
    }
  }

  /** The session is in use, so whichever terminals are open now may be showing it. */
  noteInUse(): void {
    const { connection: { harness }, cwd } = this.options;
    const daemon = harness && HOSTS[harness].daemon;
    const { entry } = this.#session;
    if (!daemon || (entry.terminals && this.#session.isLive())) return;
    this.#session.entry = { ...entry, terminals: [] };
    this.#afterReply(async () => {
      const { terminalsOf } = await import("./host_terminals.entry.ts");
      const terminals = await terminalsOf(daemon, cwd);
      if (this.#held) this.session.describe({ terminals });
    });
  }

  /** The session reserved `keys`, or said something there, which may be the answer to an event. */
  note(touch: "wrote" | "reserved", keys: readonly string[], at: number): void {
    if (!this.options.hub) return;
    this.#unsaved.push({ touch, keys, at });
    if (this.session && !this.#following) this.#afterReply(() => this.followIfNeeded());
  }

  /** Follows the stream exactly while something may come for the session. */
  followIfNeeded(): void {
    if (!this.session.expectsEvents() || !this.options.hub) this.#stopFollowing();
    else if (!this.#following) this.#follow((this.#following = new AbortController()).signal);
  }

  /** For a hook. Never rejects. */
  async events(ms: number, options: TakeOptions): Promise<Delivery | undefined> {
    try {
      const { hub } = this.options;
      this.#mayInherit ??= hub && this.session.predecessors().length > 0;
      if (!this.#mailbox && !this.#mayInherit) return undefined;
      return await (await this.mailbox()).takeWithin(ms, options);
    } catch (error) {
      this.#mayInherit = false;
      return this.options.log(error);
    }
  }

  leave(): void {
    const registered = this.#held;
    this.#letGo();
    if (registered && !this.#session.usedAt()) remove(this.#session.folder);
  }

  #letGo(): void {
    this.#stopFollowing();
    this.#held?.[Symbol.dispose]();
    this.#held = undefined;
  }

  #stopFollowing(): void {
    this.#following?.abort();
    this.#following = undefined;
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.mailbox().then(({ stream }) => stream.follow(signal)).catch(async (error) => {
        this.options.log(error);
        if (!isUserError(error, "inbox_deleted")) await sleep(this.options.clock, RETRY_MS, signal);
      });
    }
  }

  /** Lets the forwarded call's result go out first. */
  #afterReply(work: () => unknown): void {
    sleep(this.options.clock, 1).then(work).catch(this.options.log);
  }
}
