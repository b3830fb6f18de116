/**
 * The ids under which leases are held.
 *
 * A lease notice does not say which event the work was for, but it does repeat the holder's id.
 * So an id taken for one event names that event, and peers can tell what has been done.
 *
 * @module
 */

import { randomHex, slug } from "../../lib/text.ts";

/** A listener, an interactive session, or an MCP server with no hooks around it. */
export type SessionKind = "l" | "i" | "g";

/** The server takes ids of up to 120 characters, and an event's id may need 18 of them. */
const HOST_LIMIT = 90;

export function shortHostname(): string {
  return slug(Deno.hostname().split(".")[0] ?? "", "papaya").slice(0, HOST_LIMIT);
}

export function newSessionId(kind: SessionKind, eventId?: number): string {
  // A listener's own event is named as 0, which no peer has. With no name it would finish theirs.
  const tag = eventId === undefined ? "" : `-e${Math.max(0, eventId)}`;
  return `${shortHostname()}${tag}-${kind}-${randomHex(8)}`;
}

/** The event that a lease was taken for, if its id says. */
export function eventIdIn(sessionId: string | undefined): number | undefined {
  const digits = /-e(\d+)-[lig]-[0-9a-f]{8}$/.exec(sessionId ?? "")?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The same session's id for work on one event. */
export function taggedWith(sessionId: string, eventId: number): string {
  return sessionId.replace(/(-e\d+)?(-[lig]-[0-9a-f]{8})$/, `-e${eventId}$2`);
}

/** Whether an id is that of a session with a person at it, not a listener's. */
export function isInteractive(sessionId: string): boolean {
  return /-[ig]-[0-9a-f]{8}$/.test(sessionId);
}

/** Whether `id` is `sessionId`, with or without a tag. */
export function isSameSession(id: string | undefined, sessionId: string): id is string {
  return id !== undefined && taggedWith(id, 0) === taggedWith(sessionId, 0);
}

/** Whether Papaya would take this subject in a hand-back. */
export function isWorkItem(subject: string): boolean {
  return /^work_item:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(subject);
}
