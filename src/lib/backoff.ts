export interface BackoffOptions {
  /** @default 1000 */
  firstMs?: number;
  /** @default 30000 */
  longestMs?: number;
  /** @default Math.random */
  random?: () => number;
}

/**
 * How long to wait after `failures` in a row. The upper half is random, so that machines that
 * failed together do not all come back together.
 */
export function backoffMs(failures: number, options: BackoffOptions = {}): number {
  const { firstMs = 1000, longestMs = 30_000, random = Math.random } = options;
  const ceiling = Math.min(longestMs, firstMs * 2 ** Math.max(0, failures - 1));
  return Math.round(ceiling * (1 + random()) / 2);
}
