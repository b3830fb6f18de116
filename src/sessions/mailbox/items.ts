import { inHome } from "../../home/home.ts";
import { Inbox, type Item } from "../../inbox/inbox.ts";
import type { Clock } from "../../lib/clock.ts";
import { fileSafe } from "../../lib/text.ts";
import { eventOf, type PapayaEvent } from "../../papaya/events.ts";
import type { Route } from "../routing/routing.ts";

/** An event as the inbox keeps it. */
export interface StoredEvent {
  readonly envelope: Record<string, unknown>;
  readonly keys: readonly string[];
  readonly route: Route["route"];
  /** Whether it calls for an answer, and so for a lease. */
  readonly actionable: boolean;
  readonly guidance: string;
  /** No bid is made before this time. */
  readonly notBefore?: number;
  /** When we last heard that its subject was free. */
  readonly releasedAt?: number;
  /** A listener that took the subject without saying for which event. */
  readonly takenBy?: string;
}

export type InboxEvent = Item<StoredEvent>;
export type EventInbox = Inbox<StoredEvent>;

const MOST_PENDING = 10_000;

export function eventIn({ body }: InboxEvent): PapayaEvent {
  return eventOf(body.envelope)!;
}

/** One agent's inbox on this machine, whatever the connection or host. */
export function openInbox(home: string, agentId: string, clock: Clock): EventInbox {
  const folder = inHome(home, "sessions", "inbox", fileSafe(agentId));
  return new Inbox(folder, { shared: true, mostPending: MOST_PENDING, clock });
}
