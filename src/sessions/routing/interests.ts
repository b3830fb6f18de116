/**
 * What a session has written to or reserved, as a list that only grows at its end.
 *
 * Adding a line costs a forwarded call microseconds and needs no lock, so it is on disk before the
 * model sees the call's result. A listener can read the list without opening the inbox. It holds
 * ids, and nothing that anybody wrote.
 *
 * @module
 */

import { exists, readText, writeAtomic } from "../../lib/files.ts";
import { announceSessionChange } from "../changes.ts";
import type { Session } from "../registry.ts";

export interface Interest {
  /** When it began. Events from before are not replies to the session. */
  readonly since: number;
  readonly latest: number;
  /** When the session last said something there, which answered all that it had been shown. */
  readonly wroteAt?: number;
}

export type Interests = ReadonlyMap<string, Interest>;
export type Touch = "wrote" | "reserved" | "shown";

const LASTS_MS = 7 * 24 * 3_600_000;
const MOST_KEYS = 2000;
/** Well above what the kept keys take, so that rewriting is rare. */
const LARGEST_BYTES = 2_000_000;

function line(at: number, touch: Touch, key: string): string {
  return `${at} ${touch} ${key}\n`;
}

export function noteInterest(
  session: Session,
  touch: Touch,
  keys: readonly string[],
  at: number,
): void {
  if (!keys.length) return;
  const path = session.file("interests");
  const lines = keys.map((key) => line(at, touch, key)).join("");
  const isFirst = !exists(path);
  Deno.writeTextFileSync(path, lines, { append: true, mode: 0o600 });
  if (isFirst) announceSessionChange(session.home);
  if (Deno.statSync(path).size > LARGEST_BYTES) replaceInterests(session, interestsOf(session, at));
}

export function interestsOf(session: Session, now: number): Interests {
  const interests = new Map<string, Interest>();
  const text = readText(session.file("interests")) ?? "";
  for (const [, time, touch, key = ""] of text.matchAll(/^(\d+) (\w+) (.+)\n/gm)) {
    const latest = Number(time);
    const { since = latest, wroteAt } = interests.get(key) ?? {};
    interests.delete(key);
    interests.set(key, { since, latest, wroteAt: touch === "wrote" ? latest : wroteAt });
  }
  const lasting = [...interests].filter(([, { latest }]) => now - latest < LASTS_MS);
  return new Map(lasting.slice(-MOST_KEYS));
}

export function replaceInterests(session: Session, interests: Interests): void {
  const lines = Array.from(
    interests,
    ([key, { since, latest, wroteAt }]) =>
      line(since, "reserved", key) + (wroteAt ? line(wroteAt, "wrote", key) : "") +
      line(latest, "reserved", key),
  );
  writeAtomic(session.file("interests"), lines.join(""), { durable: false });
  announceSessionChange(session.home);
}

/** The key under which an event is noted as shown, or as written to once it is closed by hand. */
export function eventKey(eventId: number | string): string {
  return `event:${eventId}`;
}

/** Whether the session was shown an event, and then answered at one of its `keys` or closed it. */
export function hasAnswered(
  interests: Interests,
  eventId: number | string,
  keys: readonly string[],
): boolean {
  const shown = interests.get(eventKey(eventId));
  if (!shown) return false;
  return shown.wroteAt !== undefined ||
    keys.some((key) => (interests.get(key)?.wroteAt ?? 0) >= shown.since);
}
