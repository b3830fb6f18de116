/**
 * What went wrong on the relay, for `get_status` and, once each, for stderr.
 *
 * @module
 */

import type { Inbox } from "../inbox/inbox.ts";
import type { Records } from "../inbox/records.ts";
import { timestamp } from "../lib/clock.ts";
import { isUserError, messageOf } from "../lib/errors.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { PROGRAM } from "./settings.ts";

export interface RefusedFrame {
  id: string;
  conversation_id?: string;
  from?: string;
}

export interface IdentityChange {
  peer: string;
  conversation_id?: string;
  device_id?: string;
  /** Of the new key. A notice from the gateway has none. */
  verification_code?: string;
}

const SHOWN = 20;
const MOST_REFUSED = 1000;

export class Reports {
  lastError: string | undefined;
  readonly #world: Pick<World, "stderr" | "clock">;
  /** Not saved: the gateway replays these frames, so a restart finds them again. */
  readonly #refused = new Map<string, RefusedFrame & { reason: string }>();
  readonly #identityChanges: Records<IdentityChange & { seen_at: string }>;

  constructor(inbox: Pick<Inbox<unknown>, "records">, world: Pick<World, "stderr" | "clock">) {
    this.#world = world;
    this.#identityChanges = inbox.records("identity changes");
  }

  say(text: string): void {
    this.#world.stderr.line(`${PROGRAM}: ${oneLine(text, 600)}`);
  }

  failure(error: unknown): void {
    const text = explain(error);
    if (text !== this.lastError) this.say(text);
    this.lastError = text;
  }

  refused(frame: RefusedFrame, error: unknown): void {
    const reason = oneLine(messageOf(error), 300);
    if (!this.#refused.has(frame.id)) this.say(`Did not accept ${frame.id}. ${reason}`);
    this.#refused.set(frame.id, { ...frame, reason });
    if (this.#refused.size > MOST_REFUSED) this.accepted(this.#refused.keys().next().value!);
  }

  accepted(id: string): void {
    this.#refused.delete(id);
  }

  get refusedCount(): number {
    return this.#refused.size;
  }

  refusedFrames(): RefusedFrame[] {
    return [...this.#refused.values()].slice(-SHOWN);
  }

  identityChanged(change: IdentityChange): void {
    const name = JSON.stringify(change);
    try {
      if (!this.#identityChanges.get(name)) this.say(`The identity of ${change.peer} has changed.`);
      this.#identityChanges.set(name, { ...change, seen_at: timestamp(this.#world.clock.now()) });
      this.#identityChanges.keepNewest(SHOWN);
    } catch (error) {
      this.failure(error);
    }
  }

  identityChanges(): IdentityChange[] {
    return this.#identityChanges.values();
  }
}

/** What happened and what to do next. */
export function explain(error: unknown): string {
  return isUserError(error) ? `${error.message} ${error.hint}` : messageOf(error);
}
