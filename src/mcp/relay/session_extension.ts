/**
 * The pass-through in an interactive session: it serves the hooks, keeps the leases through a long
 * turn, and notes what the session writes to so that replies find it.
 *
 * @module
 */

import { repositoryOf } from "../../agent/acting.ts";
import { newSessionId } from "../../agent/leases/ids.ts";
import { hookEvent, type Message } from "../../hooks/event.ts";
import { inTurn } from "../../hooks/turn.ts";
import { dialectOf, hookPointOf } from "../../hosts/registry.ts";
import { variable } from "../../lib/env.ts";
import { messageOf } from "../../lib/errors.ts";
import { numberOf } from "../../lib/json.ts";
import { parentProgram } from "../../lib/parent.ts";
import { clip } from "../../lib/text.ts";
import { textAt } from "../../papaya/events.ts";
import { SessionChanges } from "../../sessions/changes.ts";
import { SessionLeases } from "../../sessions/conversation/leases.ts";
import { type Held, newHeld } from "../../sessions/conversation/state.ts";
import { Conversation } from "../../sessions/conversation/store.ts";
import type { SessionDependencies } from "../../sessions/dependencies.ts";
import { LiveSession } from "../../sessions/live_session.ts";
import { agentLog } from "../../sessions/log/agent_log.ts";
import { isLogOn, type LazyLog, LOG_INSTRUCTIONS } from "../../sessions/log/tool.ts";
import { hostKey } from "../../sessions/registry.ts";
import { dataOf, isWrite, subjectKeys, writeKeys } from "../../sessions/routing/keys.ts";
import { explained } from "../upstream/failures.ts";
import { INBOX_INSTRUCTIONS, inboxTools } from "../tools/inbox_tools.ts";
import type { Fields } from "./message.ts";
import {
  type Extension,
  HOOK_TOOL,
  type LocalTool,
  type Notify,
  type Reply,
  takesLeaseId,
  type ToolCall,
} from "./extension.ts";

export interface SessionOptions extends SessionDependencies {
  cwd: string;
  plugin: boolean;
  /** Whether replies and work are brought to this session. */
  hub: boolean;
  /** Whether they are pushed to it. */
  channel: boolean;
}

const RETRY_MS = 3000;
/** Leaves room in a hook's output for a changed context too. */
const CORRECTION_LIMIT = 3000;

export class SessionExtension implements Extension {
  readonly tools: readonly LocalTool[];
  readonly experimental: Fields | undefined;
  readonly #log: LazyLog | undefined;
  readonly #options: SessionOptions;
  readonly #ownId = newSessionId("g");
  readonly #host: string;
  readonly #live: LiveSession;
  readonly #changes: SessionChanges;
  readonly #closed = new AbortController();
  /** Leases whose release by the model is under way. */
  readonly #leaving = new Map<string, Held>();
  #leases: SessionLeases | undefined;
  /** How the host tells us the conversation, if it does and we need not look for it. */
  #toldBy: "hooks" | "calls" | undefined;
  #lastCallAt = 0;
  /** Whether the model has heard of the fault that stops the hooks. */
  #faultTold = false;
  #correction: Message | undefined;

  constructor(options: SessionOptions) {
    const { connection, hub } = options;
    this.#options = options;
    const repository = repositoryOf(options);
    this.#host = hostKey(connection.harness, repository, parentProgram());
    this.#changes = new SessionChanges(connection.home, options.clock);
    const leases = (): SessionLeases => this.#current();
    this.#live = new LiveSession({
      ...options,
      id: this.#ownId,
      host: this.#host,
      repository,
      leases,
    });
    const hook = { name: HOOK_TOOL, call: (input: Fields) => this.#hook(input) };
    const name = (): string => this.#logName();
    this.#log = hub && isLogOn(options.env)
      ? agentLog(options, { cwd: options.cwd, name })
      : undefined;
    this.tools = [hook, hub ? inboxTools(this.#live, this.#log) : [], this.#log?.tool ?? []].flat();
    this.experimental = hub && options.channel ? { "claude/channel": {} } : undefined;
    this.#maintain();
  }

  instructions(): string {
    return [this.#options.hub && INBOX_INSTRUCTIONS, this.#log && LOG_INSTRUCTIONS].filter(Boolean)
      .join("\n\n");
  }

  correctInstructions(instructions: string): void {
    const text =
      "The instructions of Papaya's MCP server are out of date. These replace them:\n\n" +
      clip(instructions || "(none)", CORRECTION_LIMIT);
    this.#correction = { text, settle: (sent) => sent && (this.#correction = undefined) };
  }

  start(notify: Notify): void {
    if (!this.experimental) return;
    import("./channel.entry.ts")
      .then(
        ({ pushEvents }) => pushEvents(this.#live, notify, this.#closed.signal),
        this.#options.log,
      );
  }

  notice({ meta, name }: ToolCall): void {
    this.#log?.begin();
    if (name === HOOK_TOOL) return;
    this.#lastCallAt = this.#options.clock.now();
    this.#live.noteInUse();
    const id = textAt(meta, "sessionId") ?? textAt(meta, "threadId");
    if (!id || this.#toldBy === "hooks") return;
    this.#toldBy = "calls";
    this.#serve(id);
  }

  async leaseId({ name, input }: ToolCall): Promise<string | undefined> {
    const leases = this.#current();
    const subject = textAt(input, "subject") ?? "";
    const state = await leases.conversation.state();
    const given = textAt(input, "session_id");
    const held = state.leases[subject];
    if (given && ![state.reservationId, this.#ownId, held?.sessionId].includes(given)) return given;
    if (held && name !== "reserve_subject") {
      this.#leaving.set(subject, held);
      await leases.conversation.apply({ type: "forgotten", subject });
    }
    return held?.sessionId ?? state.reservationId;
  }

  async observe(call: ToolCall, result: Fields | undefined, askedAt: number): Promise<void> {
    const { name, input } = call;
    if (!isWrite(name) && !takesLeaseId(name)) return;
    const data = result && dataOf(result);
    const subject = textAt(input, "subject");
    if (subject && name === "reserve_subject") {
      return data && await this.#reserved(subject, input, data, askedAt);
    }
    const held = subject && takesLeaseId(name) && this.#leaving.get(subject);
    if (held) {
      this.#leaving.delete(subject);
      const leases = this.#current();
      if (data) return await leases.released(subject, held);
      return void await leases.conversation.apply({ type: "reserved", subject, held });
    }
    if (!data) return;
    const keys = writeKeys(name, input, data);
    if (!keys.length) return;
    this.#live.note("wrote", keys, askedAt);
    this.#current();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    const logClosed = this.#log?.close().catch(this.#options.log);
    this.#live.leave();
    // Where hooks run, the conversation may outlive us, and its last hook releases.
    const state = this.#leases?.conversation.read();
    if (state && !state.hooked) await this.#leases!.end();
    await logClosed;
  }

  /** Papaya knows Claude Code's conversations by their own ids, and others by the pass-through's. */
  #logName(): string {
    const { id } = this.#current().conversation;
    const byClaude = this.#options.connection.harness === "claude" && id !== this.#ownId;
    return byClaude ? `claude:${id}` : `gw:${this.#live.session.name}`;
  }

  async #reserved(subject: string, input: Fields, data: Fields, askedAt: number): Promise<void> {
    const granted = (data.reservation as Fields | undefined) ?? data;
    const sessionId = textAt(input, "session_id")!;
    this.#live.note("reserved", subjectKeys(subject), askedAt);
    const { conversation } = this.#current();
    const { leases, reservationId } = await conversation.state();
    if (sessionId !== (leases[subject]?.sessionId ?? reservationId)) return;
    const held = newHeld(sessionId, numberOf(granted.granted_ttl_seconds), askedAt);
    await conversation.apply({ type: "reserved", subject, held: { ...held, kept: true } });
    this.#changes.wake();
  }

  async #hook(input: Fields): Promise<Reply> {
    const dialect = dialectOf(this.#options.connection.harness);
    const point = hookPointOf(dialect, input.event);
    const id = textAt(input, "session");
    if (!id || !point || point === "start" || point === "end") return "";
    try {
      this.#toldBy = "hooks";
      if (point === "prompt") this.#live.noteInUse();
      const { text, settle } = await inTurn(
        {
          ...this.#options,
          dialect,
          leases: this.#serve(id),
          host: this.#host,
          inPassthrough: true,
          events: (ms, options) => this.#live.events(ms, options),
        },
        hookEvent(point, input),
        this.#correction,
      );
      this.#faultTold = false;
      // Claude Code would show the person a block as a problem with the hook.
      return text && { text: JSON.stringify(dialect.output(point, text, false)), settle };
    } catch (error) {
      this.#options.log(error);
      // At a stop, saying anything would make the turn go on.
      if (this.#faultTold || point === "stop") return "";
      this.#faultTold = true;
      const text = `Papaya cannot save this session's state: ${explained(error)}\nUntil it can, ` +
        "replies may not arrive and reservations may lapse. It keeps trying. Tell the person.";
      return JSON.stringify(dialect.output(point, text, false));
    }
  }

  /** The conversation being served. Hooks that run as commands name their host in its file. */
  #current(): SessionLeases {
    if (this.#leases && this.#toldBy) return this.#serve(this.#leases.conversation.id);
    const { connection, env } = this.#options;
    const started = variable(env, "CLAUDE_CODE_SESSION_ID");
    const known = Conversation.all(connection);
    const found = known.find(({ host }) => host === this.#host) ??
      known.find(({ id }) => connection.harness === "claude" && id === started);
    return this.#serve(found?.id ?? this.#leases?.conversation.id ?? this.#ownId);
  }

  #serve(id: string): SessionLeases {
    if (this.#leases?.conversation.id !== id) {
      this.#leases = new SessionLeases(this.#options, id, id === this.#ownId ? id : undefined);
    }
    if (this.#live.session.entry.conversation !== id) this.#live.serves(id);
    return this.#leases;
  }

  /** Keeps the session registered, its stream followed and its leases alive, until it closes. */
  async #maintain(): Promise<void> {
    const { signal } = this.#closed;
    for (let delayMs, logged; !signal.aborted; await this.#changes.wait(signal, delayMs)) {
      try {
        this.#live.followIfNeeded();
        delayMs = this.#leases?.paceMs();
        await this.#leases?.keepAlive(this.#lastCallAt);
        logged = undefined;
      } catch (error) {
        delayMs = Math.min(delayMs ?? RETRY_MS, RETRY_MS);
        if (logged !== (logged = messageOf(error))) this.#options.log(error);
      }
    }
  }
}
