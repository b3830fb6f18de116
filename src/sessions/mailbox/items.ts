import { inHome } from "../../home/home.ts";
import { Inbox, type Item } from "../../inbox/inbox.ts";
import type { Clock } from "../../lib/clock.ts";
import { isUserError, type UserError } from "../../lib/errors.ts";
import { tryLock } from "../../lib/lock.ts";
import { join } from "../../lib/paths.ts";
import { fileSafe, randomHex } from "../../lib/text.ts";
import { eventOf, type PapayaEvent } from "../../papaya/events.ts";
import type { Route } from "../routing/routing.ts";

/** An event as the inbox keeps it. */
export interface StoredEvent {
  readonly envelope: Record<string, unknown>;
  readonly keys: readonly string[];
  readonly route: Route["route"];
  /** Whether it calls for an answer, and so for a lease. */
  readonly actionable: boolean;
  /** Whether Papaya has given it to the hosted agent. */
  readonly hosted?: boolean;
  readonly guidance: string;
  /** No bid is made before this time. */
  readonly notBefore?: number;
  /** The lease that an ended session had on it, which was released for another to take. */
  readonly passedOnBy?: string;
}

export type InboxEvent = Item<StoredEvent>;
export type EventInbox = Inbox<StoredEvent>;

const MOST_PENDING = 10_000;

export function eventIn({ body }: InboxEvent): PapayaEvent {
  return eventOf(body.envelope)!;
}

export function inboxesFolder(home: string): string {
  return inHome(home, "sessions", "inbox");
}

/**
 * One agent's inbox on this machine, whatever the connection or host. A damaged one is set aside,
 * since its events can be read again from the stream.
 */
export function openInbox(home: string, agentId: string, clock: Clock): EventInbox {
  const folder = join(inboxesFolder(home), fileSafe(agentId));
  const open = (): EventInbox =>
    new Inbox(folder, { shared: true, mostPending: MOST_PENDING, clock });
  const ifSound = (): EventInbox | undefined => {
    try {
      return open();
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
  };
  const inbox = ifSound();
  if (inbox) return inbox;
  using held = tryLock(`${folder}.lock`);
  // Another process may be setting it aside, or may have done so.
  const replaced = held ? ifSound() : open();
  if (!replaced) Deno.renameSync(folder, `${folder}.damaged-${randomHex(8)}`);
  return replaced ?? open();
}

export function isDamage(error: unknown): error is UserError {
  return isUserError(error, "inbox_damaged") || isUserError(error, "inbox_key_lost");
}
