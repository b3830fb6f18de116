/**
 * What a run that ended by itself amounts to, and what is left to say about it.
 *
 * @module
 */

import type { Closing, Finish } from "../../jobs/finish.ts";
import { says } from "./wording.ts";

export interface Verdict {
  outcome: Finish["outcome"];
  /** The job's own account, if it gave one. */
  summary?: string;
  /** Whether the summary is still to be posted. */
  unsaid: boolean;
}

/**
 * `owed` says that someone asked for work and awaits word of it. Otherwise the job was only spoken
 * to, and its own post or its silence is its answer.
 */
export function verdictOf(
  { finish, lastPost }: Closing,
  lastWords: string | undefined,
  owed: boolean,
): Verdict {
  const posted = lastPost !== undefined;
  if (finish) {
    const { outcome, summary } = finish;
    const said = posted && (finish.already_posted || says(lastPost, summary));
    const needless = !owed && (outcome === "nothing_to_do" || outcome === "done" && posted);
    return { outcome, summary, unsaid: !said && !needless };
  }
  const summary = lastWords?.trim() || undefined;
  if (summary && /[?？][*_"')]*$/.test(summary) && (owed || !posted)) {
    // After a post of its own, only the question is news.
    const question = posted ? summary.split(/(?<=[.!])\s+|\n+/).at(-1)! : summary;
    return { outcome: "question", summary: question, unsaid: !says(lastPost, question) };
  }
  return { outcome: "done", summary, unsaid: owed && !posted && summary !== undefined };
}
