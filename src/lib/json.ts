/**
 * Reading JSON from elsewhere. `JSON.parse` forgets that `1.0` is not `1`, and rounds large integers.
 *
 * @module
 */

interface RawNumber {
  readonly rawJSON: string;
}

export const json = JSON as typeof JSON & {
  rawJSON(source: string): RawNumber;
  isRawJSON(value: unknown): value is RawNumber;
};

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) &&
    !json.isRawJSON(value);
}

/** Whatever lies at `path` inside `value`. */
export function valueAt(value: unknown, ...path: (string | number)[]): unknown {
  for (let at = 0; at < path.length; at++) {
    if (typeof value !== "object" || value === null) return undefined;
    value = (value as Record<string, unknown>)[path[at]!];
  }
  return value;
}

/** `undefined` for text that is not JSON. */
export function tryParse(text: string, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** Whether `JSON.parse` could change how a number in `text` is written. */
export function mayLoseNumbers(text: string): boolean {
  return /(?:^|[:,[])\s*(?:-0|-?\d+[.eE]|-?\d{16})/.test(text);
}

/** Code that walks a value, `JSON.stringify` included, runs out of stack at some thousands. */
export const MOST_DEPTH = 200;

export function isTooDeep(value: unknown, room = MOST_DEPTH): boolean {
  if (typeof value !== "object" || value === null || json.isRawJSON(value)) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}

/** Like `JSON.parse`, but unless it is too deep `JSON.stringify` gives each number back as written. */
export function parseExact(text: string): unknown {
  // Reviving is several times slower, and most texts hold no number that it would change.
  if (!mayLoseNumbers(text)) return JSON.parse(text);
  try {
    return JSON.parse(text, (_key: string, value: unknown, context?: { source?: string }) => {
      const source = context?.source;
      if (typeof value !== "number" || source === undefined) return value;
      return String(value) === source ? value : json.rawJSON(source);
    });
  } catch (error) {
    // Reviving recurses, and has run out of stack.
    if (error instanceof RangeError) return JSON.parse(text);
    throw error;
  }
}

/** The value of a number from `parseExact`, or of a numeric string. */
export function numberOf(value: unknown): number | undefined {
  const source = json.isRawJSON(value) ? value.rawJSON : value;
  if (typeof source !== "number" && (typeof source !== "string" || !source.trim())) return;
  return Number.isFinite(Number(source)) ? Number(source) : undefined;
}
