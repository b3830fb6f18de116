/**
 * Making other people's text safe to show. Lengths count code points.
 *
 * @module
 */

/** Control characters other than tab and newline, and the marks that reorder text. */
// deno-lint-ignore no-control-regex
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const LINE_BREAK = /\r\n|[\r\u0085\u2028\u2029]/g;

/** Text that cannot drive a terminal. Every kind of line break becomes `\n`. */
export function printable(text: string): string {
  return text.replace(LINE_BREAK, "\n").replace(UNPRINTABLE, "");
}

export function length(text: string): number {
  return Array.from(text).length;
}

/** At most `limit` code points, the last being `mark` if anything was cut. */
export function clip(text: string, limit: number, mark = "…"): string {
  if (text.length <= limit) return text;
  // A code point is at most two units, so the rest of a huge text need not be split.
  const head = Array.from(text.slice(0, Math.max(0, limit) * 2 + 1));
  if (head.length <= limit) return text;
  const room = limit - length(mark);
  return room < 0 ? "" : head.slice(0, room).join("") + mark;
}

export function oneLine(text: string, limit = Infinity): string {
  return clip(printable(text).replace(/\s+/g, " ").trim(), limit);
}

/** Marks every line as quoted, so that none can pass for an instruction of ours. */
export function quoted(text: string): string {
  return printable(text).trim().split("\n").map((line) => `> ${line}`).join("\n");
}

export function slug(text: string, fallback = "agent"): string {
  return text.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "") || fallback;
}

/** An id from elsewhere as part of a file name. */
export function fileSafe(id: string): string {
  return id.replace(/[^A-Za-z0-9_-]/g, "_");
}

export function randomHex(digits: 8 | 32): string {
  return crypto.randomUUID().replaceAll("-", "").slice(0, digits);
}

export async function sha256Hex(text: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return new Uint8Array(digest).toHex();
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A span of time in its two largest units, such as `3m 5s`. */
export function duration(ms: number): string {
  if (ms < 9950) return `${(Math.max(0, ms) / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** `text` less the escape sequences that colour it or move the cursor. */
export function withoutEscapes(text: string): string {
  // deno-lint-ignore no-control-regex
  return text.replace(/\x1b\[[\d;?]*[a-z]/gi, "");
}
