/**
 * What is going wrong, for `get_status` and, once each, for stderr. None of it is saved: the
 * gateway replays refused frames, so a restart finds them again.
 *
 * @module
 */

import { messageOf, messageWithHint } from "../lib/errors.ts";
import type { Output } from "../lib/output.ts";
import { oneLine } from "../lib/text.ts";
import { PROGRAM } from "./settings.ts";

interface RefusedFrame {
  id: string;
  conversation_id?: string;
  from?: string;
}

/** In order of importance. */
const COMPONENTS = ["store", "socket", "prekeys"] as const;
type Component = typeof COMPONENTS[number];

const MOST_REFUSED = 1000;

export class Diagnostics {
  readonly #stderr: Output;
  readonly #errors = new Map<Component, string>();
  readonly #refused = new Map<string, RefusedFrame & { reason: string }>();

  constructor(stderr: Output) {
    this.#stderr = stderr;
  }

  log(text: string): void {
    this.#stderr.line(`${PROGRAM}: ${oneLine(text, 600)}`);
  }

  failed(component: Component, error: unknown): void {
    const text = messageWithHint(error);
    if (text !== this.#errors.get(component)) this.log(text);
    this.#errors.set(component, text);
  }

  recovered(component: Component): void {
    this.#errors.delete(component);
  }

  /** The most important failure that has not passed. */
  get lastError(): string | undefined {
    return COMPONENTS.map((component) => this.#errors.get(component)).find(Boolean);
  }

  refused({ id, conversation_id, from }: RefusedFrame, error: unknown): void {
    const reason = oneLine(messageOf(error), 300);
    if (!this.#refused.has(id)) this.log(`Did not accept ${id}. ${reason}`);
    this.#refused.set(id, { id, conversation_id, from, reason });
    if (this.#refused.size > MOST_REFUSED) this.accepted(this.#refused.keys().next().value!);
  }

  accepted(id: string): void {
    this.#refused.delete(id);
  }

  get refusedCount(): number {
    return this.#refused.size;
  }

  /** Oldest first. */
  refusedFrames(): RefusedFrame[] {
    return [...this.#refused.values()];
  }
}
