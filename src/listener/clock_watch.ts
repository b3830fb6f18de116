/**
 * Notices when the wall clock is set back, which would lengthen every wait that is written down.
 *
 * @module
 */

import type { Clock } from "../lib/clock.ts";

/** Less than this is the ordinary correction of a clock. */
const SLACK_MS = 2000;

export class ClockWatch {
  readonly #clock: Clock;
  #offsetMs: number;

  /** `lastSeen` is a time that an earlier process read from the same clock. */
  constructor(clock: Clock, lastSeen = -Infinity) {
    this.#clock = clock;
    this.#offsetMs = Math.max(lastSeen, clock.now()) - clock.uptime();
  }

  /** How far the clock has been set back since the last call, if it has. */
  setBackMs(): number | undefined {
    const before = this.#offsetMs;
    this.#offsetMs = this.#clock.now() - this.#clock.uptime();
    return before - this.#offsetMs > SLACK_MS ? before - this.#offsetMs : undefined;
  }
}
