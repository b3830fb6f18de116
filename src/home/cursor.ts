/**
 * The event cursor that we share with the Python client: no event up to it is waiting here.
 *
 * @module
 */

import { inHome } from "./home.ts";
import { timestamp } from "../lib/clock.ts";
import { readText, writeAtomic } from "../lib/files.ts";
import { isRecord, numberOf, tryParse } from "../lib/json.ts";
import { lock } from "../lib/lock.ts";
import { fileSafe } from "../lib/text.ts";

const fileName = (id: string) => `events-cursor-${fileSafe(id)}.json` as const;

export function cursorPath(home: string, connectionId: string): string {
  return inHome(home, fileName(connectionId));
}

export function readCursor(home: string, connectionId: string): number | "missing" | "corrupt" {
  const text = readText(cursorPath(home, connectionId));
  if (text === undefined) return "missing";
  const stored = tryParse(text);
  const cursor = isRecord(stored) ? numberOf(stored.cursor) : undefined;
  return Number.isSafeInteger(cursor) ? Math.max(0, cursor!) : "corrupt";
}

/** The cursor only ever moves forward. */
export async function advanceCursor(
  home: string,
  connectionId: string,
  cursor: number,
): Promise<void> {
  using _lock = await lock(inHome(home, `.${fileName(connectionId)}.lock`));
  const stored = readCursor(home, connectionId);
  if (typeof stored === "number" && stored >= cursor) return;
  const content = JSON.stringify({ cursor, updated_at: timestamp(Date.now()) });
  // The ledger is what must survive a power cut.
  writeAtomic(cursorPath(home, connectionId), content, { durable: false });
}
