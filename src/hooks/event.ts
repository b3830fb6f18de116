import type { HookDialect, HookPoint } from "../hosts/host.ts";
import { textAt } from "../papaya/events.ts";
import type { SessionLeases } from "../sessions/conversation/leases.ts";
import type { SessionDependencies } from "../sessions/dependencies.ts";
import type { Delivery, TakeOptions } from "../sessions/mailbox/delivery.ts";
import type { Payload } from "./payload.ts";

/** What a hook works with, whether it runs as a command or inside the pass-through. */
export interface HookDependencies extends SessionDependencies {
  readonly dialect: HookDialect;
  readonly leases: SessionLeases;
  /** From `hostKey()`. */
  readonly host: string | undefined;
  /** The pass-through outlives the hook, so work can go on there after the answer. */
  readonly inPassthrough: boolean;
  /** The session's events, if they can be had within `ms`. Never rejects. */
  events(ms: number, options: TakeOptions): Promise<Delivery | undefined> | undefined;
}

export interface HookEvent {
  readonly point: HookPoint;
  /** The turn goes on only because a hook made it, so interrupting again could loop. */
  readonly continued: boolean;
  /** The turn was stopped or failed, and the host will drop whatever we say. */
  readonly cutShort: boolean;
  /** A subagent is listening, so the main conversation has yet to hear whatever we say. */
  readonly inSubagent: boolean;
  /** Ask Papaya even if it was asked a moment ago. */
  readonly refresh: boolean;
}

export function hookEvent(point: HookPoint, payload: Payload, refresh = false): HookEvent {
  // Claude Code turns every value into a string for a hook that calls a tool.
  const continued = String(payload.stop_hook_active) === "true" || Number(payload.loop_count) > 0;
  const cutShort = point === "stop" && (textAt(payload, "status") ?? "completed") !== "completed";
  const inSubagent = textAt(payload, "agent_id") !== undefined;
  return { point, continued, cutShort, inSubagent, refresh };
}

/** Something for the model. */
export interface Message {
  readonly text: string;
  readonly urgent?: boolean;
  /** Told whether the text got out, so that it is said exactly once. */
  settle?(sent: boolean): unknown;
}

/** Several messages as one. */
export function combined(given: readonly (Message | undefined)[]): Required<Message> {
  const messages = given.filter((message) => message !== undefined);
  return {
    text: messages.map(({ text }) => text).join("\n\n"),
    urgent: messages.some(({ urgent }) => urgent),
    settle: (sent) => Promise.all(messages.map((message) => message.settle?.(sent))),
  };
}
