import type { Connection } from "../agent/connection.ts";
import type { ContextSource } from "../agent/context_source.ts";
import type { HookDialect, HookPoint } from "../hosts/host.ts";
import type { Clock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import type { SessionLeases } from "../sessions/conversation/leases.ts";
import type { Delivery, TakeOptions } from "../sessions/mailbox/mailbox.entry.ts";

/** What a hook works with, whether it runs as a command or inside the pass-through. */
export interface HookDependencies {
  readonly connection: Connection;
  readonly context: ContextSource;
  readonly dialect: HookDialect;
  readonly leases: SessionLeases;
  readonly clock: Clock;
  readonly env: Env;
  /** From `hostKey()`. */
  readonly host: string | undefined;
  /** Whether this process outlives the hook, so that work can go on after the answer. */
  readonly lingers: boolean;
  /** The session's events, if they can be had within `ms`. Never rejects. */
  mail(ms: number, options: TakeOptions): Promise<Delivery | undefined>;
}

export interface HookEvent {
  readonly point: HookPoint;
  /** The turn goes on only because a hook made it, so interrupting again could loop. */
  readonly continued?: boolean;
  /** A subagent is listening, so the main conversation has yet to hear whatever we say. */
  readonly inSubagent?: boolean;
  /** Ask Papaya even if it was asked a moment ago. */
  readonly refresh?: boolean;
}

/** Something for the model. */
export interface Remark {
  readonly text: string;
  readonly urgent?: boolean;
  /** Told whether the text got out, so that it is said exactly once. */
  settle?(sent: boolean): unknown;
}
