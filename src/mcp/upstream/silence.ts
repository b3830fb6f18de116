/**
 * Gives up on exchanges that have gone quiet, with one timer for all of them: a timer each would
 * be a tenth of what a call costs us.
 *
 * @module
 */

import type { Clock } from "../../lib/clock.ts";

export interface Watched {
  /** When the server was last heard from. */
  heardAt: number;
  readonly limitMs: number;
  onSilence(): void;
}

const SWEEP_MS = 5000;

export class SilenceWatch {
  readonly #clock: Clock;
  readonly #watched = new Set<Watched>();
  #sweeping = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(exchange: Watched): void {
    this.#watched.add(exchange);
    if (!this.#sweeping) this.#sweep();
  }

  delete(exchange: Watched): void {
    this.#watched.delete(exchange);
  }

  #sweep(): void {
    for (const { heardAt, limitMs, onSilence } of this.#watched) {
      if (this.#clock.now() - heardAt > limitMs) onSilence();
    }
    this.#sweeping = this.#watched.size > 0;
    if (this.#sweeping) this.#clock.after(SWEEP_MS, () => this.#sweep());
  }
}
