/** Simulated time: one queue of timers, run in order, with promises settling between them. */

import { setImmediate } from "node:timers";

export function seededRandom(seed) {
  let state = seed;
  const random = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  random.between = (low, high) => Math.round(low + random() * (high - low));
  random.pick = (choices) => choices[Math.floor(random() * choices.length)];
  return random;
}

export class Time {
  now = Date.UTC(2026, 0, 1);
  timers = new Set();

  /** `owner` is whatever the timer stops with: a process, a machine, or nothing. */
  after(ms, action, owner) {
    const timer = { at: this.now + Math.max(1, ms), action, owner };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  /** The owners' timers stand still for `ms`, as on a sleeping machine. */
  suspend(owners, ms) {
    for (const timer of this.timers) if (owners.includes(timer.owner)) timer.at += ms;
  }

  cancelAll(owner) {
    for (const timer of this.timers) if (timer.owner === owner) this.timers.delete(timer);
  }

  async step() {
    let first;
    for (const timer of this.timers) if (!first || timer.at < first.at) first = timer;
    this.timers.delete(first);
    this.now = first.at;
    first.action();
    await this.settle();
  }

  settle() {
    return new Promise((resolve) => setImmediate(resolve));
  }
}
