/**
 * JSON that keeps its numbers, and JSON as Python writes it.
 *
 * Users' filters and rules are matched against Python's `json.dumps(…, sort_keys=True)`, where
 * `1.0` is not `1` and an integer has any size. `JSON.parse` forgets both.
 *
 * @module
 */

interface RawNumber {
  readonly rawJSON: string;
}

const json = JSON as typeof JSON & {
  rawJSON(source: string): RawNumber;
  isRawJSON(value: unknown): value is RawNumber;
};

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) &&
    !json.isRawJSON(value);
}

/** Whatever lies at `path` inside `value`. */
export function valueAt(value: unknown, ...path: (string | number)[]): unknown {
  const step = (inner: unknown, key: string | number): unknown =>
    typeof inner === "object" ? (inner as Record<string, unknown> | null)?.[key] : undefined;
  return path.reduce(step, value);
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

const [BACKSLASH, LETTER_U, HEX] = [0x5c, 0x75, "0123456789abcdef"];

/** Python's `json.dumps(value, sort_keys=True, ensure_ascii=ascii)`. */
export function pythonDumps(value: unknown, { ascii }: { ascii: boolean }): string {
  const text = dump(value);
  if (!ascii || !/[\x7f-\uffff]/.test(text)) return text;
  // Written as bytes: replacing each character of a long text costs many times more.
  const bytes = new Uint8Array(text.length * 6);
  let end = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit < 0x7f) bytes[end++] = unit;
    else {
      bytes[end++] = BACKSLASH;
      bytes[end++] = LETTER_U;
      for (let shift = 12; shift >= 0; shift -= 4) {
        bytes[end++] = HEX.charCodeAt(unit >> shift & 15);
      }
    }
  }
  return new TextDecoder().decode(bytes.subarray(0, end));
}

function dump(value: unknown): string {
  if (typeof value === "number") return pythonNumber(String(value));
  if (json.isRawJSON(value)) return pythonNumber(value.rawJSON);
  if (Array.isArray(value)) return `[${value.map(dump).join(", ")}]`;
  if (!isRecord(value)) return JSON.stringify(value ?? null);
  const members = Object.keys(value).sort(byCodePoint)
    .map((key) => `${JSON.stringify(key)}: ${dump(value[key])}`);
  return `{${members.join(", ")}}`;
}

/** JavaScript compares UTF-16 units, which puts astral characters before U+E000 to U+FFFF. */
function byCodePoint(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.codePointAt(at) === b.codePointAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

function pythonNumber(source: string): string {
  if (!/[.eE]/.test(source)) return source === "-0" ? "0" : source;
  const value = Number(source);
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e16) return value.toExponential().replace(/(?<=e.)\d$/, "0$&");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
