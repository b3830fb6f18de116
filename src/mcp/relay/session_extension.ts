/**
 * The pass-through in an interactive session: it serves the hooks, keeps the leases through a long
 * turn, and notes what the session writes to so that replies find it.
 *
 * @module
 */

import { repositoryOf } from "../../agent/acting.ts";
import { apiOf, type Connection } from "../../agent/connection.ts";
import type { ContextSource } from "../../agent/context_source.ts";
import { newSessionId } from "../../agent/leases/ids.ts";
import { logHook } from "../../home/hook_log.ts";
import { combined, inTurn } from "../../hooks/turn.ts";
import { dialectOf, hookPointOf } from "../../hosts/registry.ts";
import { type Clock, sleep } from "../../lib/clock.ts";
import { type Env, variable } from "../../lib/env.ts";
import { numberOf } from "../../lib/json.ts";
import { textAt } from "../../papaya/events.ts";
import { Conversation, type Held } from "../../sessions/conversation/store.ts";
import { dataOf, isWrite, subjectKeys, writeKeys } from "../../sessions/routing/keys.ts";
import { newHeld, SessionLeases } from "../../sessions/conversation/leases.ts";
import { hostKey } from "../../sessions/registry.ts";
import { Presence } from "../../sessions/presence.ts";
import { explained } from "../upstream/failures.ts";
import { INBOX_INSTRUCTIONS, inboxTools } from "../tools/inbox_tools.ts";
import type { Fields } from "./message.ts";
import {
  type Extension,
  HOOK_TOOL,
  type LocalTool,
  type Reply,
  takesLeaseId,
  type ToolCall,
} from "./extension.ts";

export interface SessionOptions {
  connection: Connection;
  context: ContextSource;
  env: Env;
  cwd: string;
  clock: Clock;
  plugin: boolean;
  /** Whether replies and work are brought to this session. */
  hub: boolean;
}

const TICK_MS = 500;
/** A turn that the person interrupts has no stop, so one this quiet counts as over. */
const LONGEST_QUIET_TURN_MS = 3_600_000;

export class SessionExtension implements Extension {
  readonly tools: readonly LocalTool[];
  readonly #options: SessionOptions;
  readonly #ownId = newSessionId("g");
  readonly #host: string;
  readonly #presence: Presence | undefined;
  readonly #closed = new AbortController();
  /** Leases whose release by the model is under way. */
  readonly #leaving = new Map<string, Held>();
  #leases: SessionLeases | undefined;
  /** How the host tells us the conversation, if it does and we need not look for it. */
  #toldBy: "hooks" | "calls" | undefined;
  #lastCallAt = 0;

  constructor(options: SessionOptions) {
    const { connection, hub } = options;
    this.#options = options;
    const repository = repositoryOf(options);
    this.#host = hostKey(connection.harness, repository, Deno.ppid);
    const conversation = (): Conversation => this.#current().conversation;
    try {
      this.#presence = new Presence({
        ...options,
        id: this.#ownId,
        host: this.#host,
        repository,
        conversation,
      });
    } catch (error) {
      this.#log(error);
    }
    const hook = { name: HOOK_TOOL, call: (input: Fields) => this.#hook(input) };
    this.tools = [hook, ...hub && this.#presence ? inboxTools(this.#presence) : []];
    this.#keepLeases();
  }

  instructions(): string {
    return this.tools.length > 1 ? INBOX_INSTRUCTIONS : "";
  }

  notice({ meta, name }: ToolCall): void {
    if (name === HOOK_TOOL) return;
    this.#lastCallAt = this.#options.clock.now();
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
      await leases.letGo(subject);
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
      return await (data ? leases.released(subject, held) : leases.keep(subject, held));
    }
    if (!data) return;
    const keys = writeKeys(name, input, data);
    if (!keys.length) return;
    this.#current();
    this.#presence?.wrote(keys, askedAt);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#presence?.leave();
    // Where hooks run, the conversation may outlive us, and its last hook releases.
    const state = this.#leases?.conversation.read();
    if (state && !state.hooked) await this.#leases!.end();
  }

  async #reserved(subject: string, input: Fields, data: Fields, askedAt: number): Promise<void> {
    const granted = (data.reservation as Fields | undefined) ?? data;
    const sessionId = textAt(input, "session_id")!;
    const { conversation } = this.#current();
    this.#presence?.reserved(subjectKeys(subject), askedAt);
    await conversation.update((state) => {
      if (sessionId !== (state.leases[subject]?.sessionId ?? state.reservationId)) return;
      const held = state.leases[subject] ??= newHeld(
        sessionId,
        numberOf(granted.granted_ttl_seconds),
        askedAt,
      );
      Object.assign(held, { kept: true, renewedAt: askedAt });
      state.losses = state.losses.filter((loss) => loss.subject !== subject);
    });
  }

  async #hook(input: Fields): Promise<Reply> {
    const dialect = dialectOf(this.#options.connection.harness);
    const point = hookPointOf(dialect, input.event);
    const id = textAt(input, "session");
    if (!id || !point || point === "start" || point === "end") return "";
    try {
      this.#toldBy = "hooks";
      const deps = {
        ...this.#options,
        dialect,
        leases: this.#serve(id),
        host: this.#host,
        lingers: true,
        mail: (ms: number, options: { room?: number }) =>
          this.#presence?.mail(ms, options) ?? Promise.resolve(undefined),
      };
      const remarks = await inTurn(deps, {
        point,
        // Claude Code turns every value into a string.
        continued: String(input.stop_hook_active) === "true",
        inSubagent: textAt(input, "agent_id") !== undefined,
      });
      if (!remarks.length) return "";
      const { text, settle } = combined(remarks);
      // Claude Code would show the person a block as a problem with the hook.
      return { text: JSON.stringify(dialect.output(point, text, false)), settle };
    } catch (error) {
      this.#log(error);
      return "";
    }
  }

  /** The conversation being served. Hooks that run as commands name their host in its file. */
  #current(): SessionLeases {
    if (this.#leases && this.#toldBy) return this.#leases;
    const { connection, env } = this.#options;
    const started = variable(env, "CLAUDE_CODE_SESSION_ID");
    const known = Conversation.all(connection);
    const found = known.find(({ host }) => host === this.#host) ??
      known.find(({ id }) => connection.harness === "claude" && id === started);
    return this.#serve(found?.id ?? this.#leases?.conversation.id ?? this.#ownId);
  }

  #serve(id: string): SessionLeases {
    if (this.#leases?.conversation.id === id) return this.#leases;
    const { connection, clock } = this.#options;
    const conversation = new Conversation(connection, id, id === this.#ownId ? id : undefined);
    this.#leases = new SessionLeases(conversation, apiOf(connection), clock);
    this.#presence?.serves(id);
    return this.#leases;
  }

  /** Renews while the model is working, so that one long tool call cannot outlast a lease. */
  async #keepLeases(): Promise<void> {
    const { clock } = this.#options;
    const { signal } = this.#closed;
    for (; !signal.aborted; await sleep(clock, TICK_MS, signal)) {
      try {
        this.#presence?.tend();
        const leases = this.#leases;
        const state = leases?.conversation.read();
        const held = Object.values(state?.leases ?? {});
        if (!leases || !state) continue;
        const working = state.hooked
          ? state.inTurn && clock.now() - state.activeAt < LONGEST_QUIET_TURN_MS
          : held.some(({ renewedAt }) => this.#lastCallAt > renewedAt);
        const needed = (working && held.length) || state.returning.length;
        if (!needed || !leases.isCheckDue(state)) continue;
        // It has its own pace for trying again, which suits the length of the leases.
        await leases.check().catch((error) => this.#log(error));
      } catch (error) {
        this.#log(error);
        await sleep(clock, 10 * TICK_MS, signal);
      }
    }
  }

  #log(error: unknown): void {
    logHook(this.#options.connection.home, "passthrough", explained(error));
  }
}
