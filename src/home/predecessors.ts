/**
 * Which connection replaced which, so that a listener finds the work that the last one left.
 *
 * @module
 */

import { readText, remove, writeAtomic } from "../lib/files.ts";
import { fileSafe } from "../lib/text.ts";
import { inHome } from "./home.ts";

export function notePredecessor(home: string, connectionId: string, earlierId: string): void {
  if (earlierId !== connectionId) writeAtomic(pathOf(home, connectionId), earlierId);
}

/** Nearest first, since one may have been replaced before any listener used it. */
export function predecessorsOf(home: string, connectionId: string): string[] {
  const ids = new Set([connectionId]);
  for (const id of ids) ids.add(readText(pathOf(home, id)) || id);
  return [...ids].slice(1);
}

export function forgetPredecessors(home: string, connectionId: string): void {
  for (const id of [connectionId, ...predecessorsOf(home, connectionId)]) remove(pathOf(home, id));
}

function pathOf(home: string, connectionId: string): string {
  return inHome(home, "listener", `${fileSafe(connectionId)}.predecessor`);
}
