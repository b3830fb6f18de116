/**
 * What a session has written to, as a list that only grows at its end.
 *
 * Adding a line costs a forwarded call microseconds and needs no lock, and a listener can read the
 * list without opening the inbox. It holds ids, and nothing that anybody wrote.
 *
 * @module
 */

import { readText, writeAtomic } from "../lib/files.ts";
import type { Session } from "./live.ts";

export interface Interest {
  /** When the session first wrote there. Events from before are not replies to it. */
  readonly since: number;
  readonly latest: number;
}

export type Interests = ReadonlyMap<string, Interest>;

const LASTS_MS = 7 * 24 * 3_600_000;
const MOST_KEYS = 2000;
/** Well above what the kept keys take, so that rewriting is rare. */
const LARGEST_BYTES = 1_000_000;

export function noteInterest(session: Session, keys: readonly string[], at: number): void {
  if (!keys.length) return;
  const path = session.file("interests");
  const lines = keys.map((key) => `${at} ${key}\n`).join("");
  Deno.writeTextFileSync(path, lines, { append: true, mode: 0o600 });
  if (Deno.statSync(path).size > LARGEST_BYTES) replaceInterests(session, interestsOf(session, at));
}

export function interestsOf(session: Session, now: number): Interests {
  const interests = new Map<string, Interest>();
  for (
    const [, time, key] of (readText(session.file("interests")) ?? "").matchAll(/^(\d+) (.+)\n/gm)
  ) {
    const since = interests.get(key!)?.since ?? Number(time);
    interests.delete(key!);
    interests.set(key!, { since, latest: Number(time) });
  }
  return new Map(
    [...interests].filter(([, { latest }]) => now - latest < LASTS_MS).slice(-MOST_KEYS),
  );
}

export function replaceInterests(session: Session, interests: Interests): void {
  const lines = Array.from(
    interests,
    ([key, { since, latest }]) => `${since} ${key}\n${latest} ${key}\n`,
  );
  writeAtomic(session.file("interests"), lines.join(""), { durable: false });
}
