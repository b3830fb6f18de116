/** All that people would see from an agent or from Papaya, so that a test can assert silence. @module */

import type { Settings } from "../settings.ts";
import type { Connection } from "./directory.ts";

export interface Sighting {
  /**
   * Papaya itself writes the last four: the hosted agent took the work, or stood in for an offline
   * holder; nobody reserved an instruction; a machine declined.
   */
  what:
    | "comment"
    | "status"
    | "message"
    | "milestone"
    | "result"
    | "owner_dm"
    | "takeover"
    | "cover"
    | "not_picked_up"
    | "declined";
  /** Where it shows: a subject, or `owner`. */
  subject: string;
  text: string;
  /** Absent when Papaya wrote it. */
  by?: Connection;
  at: number;
}

export class Seen {
  readonly all: Sighting[] = [];
  onAdd?: (sighting: Sighting) => void;

  constructor(private readonly settings: Settings) {}

  add(what: Sighting["what"], subject: string, text: string, by?: Connection): void {
    const sighting = { what, subject, text, by, at: this.settings.now() };
    this.all.push(sighting);
    this.onAdd?.(sighting);
  }

  /** What shows in one place, oldest first, each as `what: text`. */
  on(subject: string): string[] {
    return this.all.filter((each) => each.subject === subject)
      .map(({ what, text }) => `${what}: ${text}`);
  }
}
