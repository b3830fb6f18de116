/**
 * What a file in `suites/` is made of. Its default export is a {@linkcode Suite}.
 *
 * @module
 */

export const OURS = "ours";
export const PYTHON = "Python 0.22.1";
export const FLOOR = "empty Deno program";

/** One measurement. A metric that a round leaves out is taken from the other rounds. */
export interface Sample {
  ms?: number;
  /** Resident memory. */
  mb?: number;
  perSecond?: number;
  /** In each second. */
  wakeUps?: number;
}

export type Metric = keyof Sample;

/** Does the work once, throws if the answer was wrong, and says what it cost. Round 0 warms up. */
export type Contender = (round: number) => Promise<Sample>;

/** A claim about the first contender's median. Of several peers, the best one counts. */
export type Target =
  & { metric: Metric }
  & (
    | { timesBetter: number; than: readonly string[] }
    | { atMostShare: number; of: readonly string[] }
    | { under: number }
  );

export interface Comparison {
  name: string;
  /** Ours comes first: ratios and targets are about it. */
  contenders: Readonly<Record<string, Contender>>;
  /** @default 15 */
  rounds?: number;
  /** Whether an uncounted round comes first. @default true */
  warmUp?: boolean;
  targets?: readonly Target[];
}

export interface Bench {
  /** Runs the contenders in turn, round after round, so that noise falls on all alike. */
  compare(comparison: Comparison): Promise<void>;
  /** Whether `--only` lets this comparison run, for skipping a costly set-up. */
  wants(name: string): boolean;
}

export interface Suite {
  title: string;
  run(bench: Bench): Promise<void>;
}
