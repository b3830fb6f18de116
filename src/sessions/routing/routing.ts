/**
 * Which session an event goes to. It goes to one at most.
 *
 * @module
 */

import type { Connection } from "../../agent/connection.ts";
import { type Action, DEFAULT_MAX_AGE_SECONDS, isStale, whyNotOurs } from "../../agent/playbook.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import { hasAnswered, type Interests, interestsOf } from "./interests.ts";
import { eventKeys } from "./keys.ts";
import { Session, type SessionEntry } from "../registry.ts";

export interface Candidate {
  readonly entry: SessionEntry;
  readonly live: boolean;
  readonly interests: Interests;
  readonly onCallSince: number | undefined;
}

export interface Route {
  readonly to: SessionEntry;
  /** `origin`: the session wrote there. `pool`: it is on call. */
  readonly route: "origin" | "pool";
}

export interface Arrival {
  readonly event: PapayaEvent;
  readonly action: Action;
  /** When it happened, by this machine's clock. */
  readonly at: number;
  readonly now: number;
}

export function candidateOf(session: Session, now: number): Candidate {
  const live = session.isLive();
  const onCallSince = live ? session.onCallSince() : undefined;
  return { entry: session.entry, live, interests: interestsOf(session, now), onCallSince };
}

/** `load` says how much a session already has to do with the event's subject, and in all. */
export function routeOf(
  { event, action, at, now }: Arrival,
  candidates: readonly Candidate[],
  load: (session: SessionEntry) => { sameSubject: number; total: number },
): Route | undefined {
  if (action === "ignore") return undefined;
  const eligible = candidates.filter(({ entry }) => !whyNotOurs(event, entry));
  const origin = (live: boolean): Route | undefined => {
    const to = newestWriter(event, at, eligible.filter((each) => each.live === live));
    return to && { to, route: "origin" };
  };
  // A session that only slept still gets its replies, however old they are.
  const waiting = origin(true);
  if (waiting || isStale(event.kind, now - at, DEFAULT_MAX_AGE_SECONDS * 1000)) return waiting;

  const [onCall] = eligible
    .filter(({ onCallSince = Infinity }) => action === "act" && onCallSince <= at)
    .map(({ entry }) => ({ entry, ...load(entry) }))
    .sort((a, b) => b.sameSubject - a.sameSubject || a.total - b.total);
  return onCall ? { to: onCall.entry, route: "pool" } : origin(false);
}

function newestWriter(
  event: PapayaEvent,
  at: number,
  candidates: readonly Candidate[],
): SessionEntry | undefined {
  const keys = eventKeys(event);
  return candidates
    .flatMap(({ entry, interests }) =>
      keys.flatMap((key) => interests.get(key) ?? []).map((interest) => ({ entry, ...interest }))
    )
    .filter(({ since }) => since <= at)
    .sort((a, b) => b.latest - a.latest)[0]?.entry;
}

/**
 * What this machine's sessions make of an event, for a listener. `answered` is known here before
 * the session's lease ends, and so before the stream can tell.
 */
export function sessionClaimOn(
  connection: Connection,
  event: PapayaEvent,
  now: number,
): "answered" | "expected" | undefined {
  try {
    const candidates = Session.recent(connection.home)
      .filter(({ entry }) => entry.agentId === connection.agent.id && !whyNotOurs(event, entry))
      .map((session) => candidateOf(session, now));
    const keys = eventKeys(event);
    if (candidates.some(({ interests }) => hasAnswered(interests, event.id, keys))) {
      return "answered";
    }
    return newestWriter(event, now, candidates.filter(({ live }) => live)) && "expected";
  } catch {
    // Unreadable sessions must not stop a listener, and the lease still decides who answers.
    return undefined;
  }
}
