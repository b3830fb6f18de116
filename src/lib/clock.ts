/**
 * Time, handed in so that a test can replace it.
 *
 * @module
 */

export interface Clock {
  /** Wall time in milliseconds. Unlike a timer, it keeps counting while the machine sleeps. */
  now(): number;
  /** Milliseconds from some start. It cannot be set, and may stand still during sleep. */
  uptime(): number;
  /** Calls `action` once after `ms`, unless the returned function is called first. */
  after(ms: number, action: () => void): () => void;
  /** In [0, 1), for jitter. */
  random(): number;
}

/** A longer delay overflows the runtime's timer, which then fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * The first `setTimeout` loads a module, which takes a fifth of a hook's whole time. A signal's
 * timer is free, but cannot be cleared, so it serves only for the start of each wait, until one has
 * outlasted it.
 */
const FIRST_LEG_MS = 500;
let timersLoaded = false;

export const systemClock: Clock = {
  now: Date.now,
  uptime: () => performance.now(),
  after(ms, action) {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const wait = (leftMs: number): void => {
      timersLoaded = true;
      timer = setTimeout(action, Math.min(leftMs, LONGEST_TIMER_MS));
    };
    const leftMs = ms - FIRST_LEG_MS;
    if (timersLoaded) {
      wait(ms);
      return () => clearTimeout(timer);
    }
    const next = leftMs > 0 ? () => wait(leftMs) : () => action();
    const firstLeg = AbortSignal.timeout(leftMs > 0 ? FIRST_LEG_MS : Math.max(0, ms) || 0);
    firstLeg.addEventListener("abort", next);
    return () => {
      firstLeg.removeEventListener("abort", next);
      if (timer !== undefined) clearTimeout(timer);
    };
  },
  random: Math.random,
};

/** For timing one thing: its time counts sleep, and goes on when the wall clock is set back. */
export function steady(clock: Clock): Clock {
  let [wall, uptime] = [clock.now(), clock.uptime()];
  let time = wall;
  return {
    ...clock,
    now() {
      const [wallBefore, uptimeBefore] = [wall, uptime];
      [wall, uptime] = [clock.now(), clock.uptime()];
      return time += Math.max(wall - wallBefore, uptime - uptimeBefore);
    },
  };
}

/** Waits `ms`, or less if `signal` aborts. Never rejects. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(ms, finish);
    signal?.addEventListener("abort", finish);
  });
}

/** What `work` gives within `ms`, else `undefined`. The work itself goes on. */
export function within<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}

/** A sleep that can be cut short. A ring while nobody waits ends the next wait at once. */
export class Alarm {
  readonly #clock: Clock;
  #rung = false;
  #wake: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }

  /** For one waiter at a time. Never rejects. */
  async wait(ms: number, signal: AbortSignal): Promise<void> {
    if (!this.#rung && !signal.aborted) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const wake = this.#wake = () => resolve();
      const cancel = this.#clock.after(ms, wake);
      signal.addEventListener("abort", wake);
      await promise;
      signal.removeEventListener("abort", wake);
      cancel();
    }
    this.#rung = false;
  }
}

/** Reads ISO 8601 as Papaya writes it: a time with no offset is UTC, not local. */
export function parseTimestamp(text: string | null | undefined): number | undefined {
  if (!text) return undefined;
  const ms = Date.parse(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text);
  return Number.isNaN(ms) ? undefined : ms;
}

export function timestamp(ms: number): string {
  return new Date(ms).toISOString();
}

/** Calls `action` when `signal` aborts, or now if it has. */
export function whenAborted(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action, { once: true });
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => whenAborted(signal, resolve));
}
