/**
 * The sessions that an event could go to, at a cost that does not grow with those that have ended.
 *
 * @module
 */

import { Session } from "../registry.ts";
import { type Candidate, candidateOf } from "./routing.ts";

export class Candidates {
  readonly #home: string;
  readonly #agentId: string;
  /** An archived session never changes, so they are read again only when their folder does. */
  #archive: { version: unknown; byKey: Map<string, Candidate[]> } | undefined;

  constructor(home: string, agentId: string) {
    this.#home = home;
    this.#agentId = agentId;
  }

  recent(now: number): Candidate[] {
    return this.#ours(Session.recent(this.#home), now);
  }

  /** The archived sessions that wrote at any of `keys`. */
  archived(keys: readonly string[], now: number): Candidate[] {
    // By the hour too, since interests expire.
    const version = `${Session.archiveVersion(this.#home)} ${Math.floor(now / 3_600_000)}`;
    if (this.#archive?.version !== version) {
      const byKey = new Map<string, Candidate[]>();
      for (const candidate of this.#ours(Session.archived(this.#home), now)) {
        for (const key of candidate.interests.keys()) byKey.getOrInsert(key, []).push(candidate);
      }
      this.#archive = { version, byKey };
    }
    return keys.flatMap((key) => this.#archive!.byKey.get(key) ?? []);
  }

  #ours(sessions: readonly Session[], now: number): Candidate[] {
    return sessions.filter(({ entry }) => entry.agentId === this.#agentId)
      .map((session) => candidateOf(session, now));
  }
}
