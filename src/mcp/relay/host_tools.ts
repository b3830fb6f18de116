/**
 * Whether the host has our tools, and has fetched them again since they changed.
 *
 * @module
 */

import { type Clock, within } from "../../lib/clock.ts";

const RELIST_MS = 1000;

export class HostTools {
  wereListed = false;
  /** Set while the host has yet to fetch changed tools, and resolved within a second regardless. */
  relisted: Promise<unknown> | undefined;
  readonly #clock: Clock;
  #onListed: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A list is on its way to the host. */
  noteListed(): void {
    this.wereListed = true;
    this.#onListed?.();
  }

  expectRelist(): void {
    if (this.relisted) return;
    const listed = new Promise<void>((resolve) => this.#onListed = resolve);
    this.relisted = within(this.#clock, RELIST_MS, listed).finally(() => this.relisted = undefined);
  }
}
