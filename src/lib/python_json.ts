/**
 * JSON as Python writes it, which is what users' filters and rules are matched against.
 *
 * @module
 */

import { isRecord, json } from "./json.ts";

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
